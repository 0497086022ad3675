"""Which commands may look into each other.

Through /proc or ptrace one process can use all that another has. The kernel allows that inside a
user namespace, where `lsof` needs it, and refuses it between two. So commands share one, along with
/dev/shm and System V IPC, only if their access is equal, and no less than any of them had before.
"""

import threading
from collections.abc import Iterable

from ...gatekeeper import Gatekeeper
from ...policy.model import Policy
from . import bwrap
from .access import Access, Accesses
from .helper.channel import MAKE_GROUP, close_all
from .launcher import Launcher
from .process_space import copies

MAX_IDLE_GROUPS = 8

_OUTRANKED = "It can still look into a command that now has more access than it does."


class AccessGroup:
    def __init__(self, access: Access) -> None:
        # The most that its commands have had. None of these includes another.
        self.had = [access]
        self.members: set[Member] = set()
        self.namespaces: list[int] = []

    def note(self, access: Access) -> None:
        if access not in self.had and not any(earlier.includes(access) for earlier in self.had):
            self.had = [access, *(earlier for earlier in self.had if not access.includes(earlier))]


class Member:
    """One command's place in a group."""

    def __init__(self, group: AccessGroup, gatekeeper: Gatekeeper, policy: Policy) -> None:
        self.group, self.gatekeeper = group, gatekeeper
        # What it is to start under.
        self.policy = policy


class AccessGroups:
    def __init__(self, launcher: Launcher, bubblewrap: str) -> None:
        self._launcher, self._bubblewrap = launcher, bubblewrap
        self._lock = threading.Lock()
        self._accesses = Accesses()
        # The most recently used is last.
        self._groups: list[AccessGroup] = []

    def group_for(self, policy: Policy) -> AccessGroup:
        """The one that a command would join now."""
        with self._lock:
            return self._choose(self._accesses.of(policy))

    def join(self, gatekeeper: Gatekeeper) -> Member:
        with self._lock:
            policy = gatekeeper.policy
            access = self._accesses.of(policy)
            member = Member(self._choose(access), gatekeeper, policy)
            member.group.note(access)
            member.group.members.add(member)
            return member

    def leave(self, member: Member) -> None:
        with self._lock:
            member.group.members.discard(member)

    def policy_changed(self) -> None:
        with self._lock:
            for group in self._groups:
                for access in self._accesses_of(group.members):
                    group.note(access)

    def outlived_access(self, member: Member) -> list[str]:
        """Clients with equal access can part, as when one agent switches its own level."""
        with self._lock:
            (own,) = self._accesses_of([member])
            outranked = not all(map(own.includes, self._accesses_of(member.group.members)))
        return [_OUTRANKED] if outranked else []

    def open(self, group: AccessGroup) -> list[int]:
        """New descriptors for its user and IPC namespaces, and a mount namespace with its /dev/shm."""
        with self._lock:
            if not group.namespaces:
                channel, _, made = self._launcher.start_job(MAKE_GROUP, bwrap.group_job(self._bubblewrap))
                channel.close()
                if group not in self._groups:  # It was dropped meanwhile, so no command will join it.
                    return made
                group.namespaces = made
            return copies(group.namespaces)

    def close(self) -> None:
        with self._lock:
            self._drop(list(self._groups))

    def _accesses_of(self, members: Iterable[Member]) -> set[Access]:
        return {self._accesses.of(member.gatekeeper.policy) for member in members}

    def _choose(self, access: Access) -> AccessGroup:
        fitting = [group for group in reversed(self._groups) if self._fits(group, access)]
        if fitting:
            chosen = max(fitting, key=lambda group: (bool(group.members), access in group.had))
            self._groups.remove(chosen)
        else:
            chosen = AccessGroup(access)
            self._drop([group for group in self._groups if not group.members][:-MAX_IDLE_GROUPS])
        self._groups.append(chosen)
        return chosen

    def _fits(self, group: AccessGroup, access: Access) -> bool:
        if not all(map(access.includes, group.had)):
            return False
        if group.members:
            return self._accesses_of(group.members) == {access}
        # An idle one goes along with a grant. One of a lower level keeps its shared memory for its own.
        return any(earlier.level is access.level for earlier in group.had)

    def _drop(self, groups: list[AccessGroup]) -> None:
        for group in groups:
            self._groups.remove(group)
            close_all(group.namespaces)
            group.namespaces = []
