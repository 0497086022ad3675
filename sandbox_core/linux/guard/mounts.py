"""What the guard must know of a sandbox's mounts, and tell them."""

from collections.abc import Sequence

from ...policy.types import Request

# Where a mount waits for an instant while it changes places. Meanwhile its paths start with this.
PARKING = "/proc/driver"


class Mounts:
    """This one is for a sandbox that sees the host as it is. Each method runs before the call's answer."""

    def on_host(self, path: str) -> str:
        """Where an absolute path of the sandbox is on the host. No symlink is followed."""
        return path

    def settled_name(self, folder: str) -> str | None:
        """What commands call this folder of the host's. None while the mounts must hear of calls in it."""
        return folder

    def must_hear_of(self, path: str) -> bool:
        """Whether `changed()` would act on a new file there."""
        return False

    def changed(self, requests: Sequence[Request], opener: int | None) -> None:
        """These were allowed and tried. `opener` is the thread, if it gets a descriptor for them."""

    def entering(self, folder: str) -> None:
        """A process is about to make this its working folder."""

    def watching(self, path: str, thread: int) -> None:
        """A thread is about to watch this for changes."""

    def is_unread(self, path: str, thread: int) -> bool:
        """Whether the thread's process has opened this file through the gate, and read none of it."""
        return False

    def settle(self) -> None:
        """Wait until no mount is parked."""
