"""The container's switches, as `/sandbox` and `sandgate container` name them."""

from dataclasses import dataclass

from .descriptions import on_off


@dataclass(frozen=True)
class Toggle:
    # Its place in sandbox.json.
    key_path: tuple[str, str]
    subject: str
    needs_restart: bool = True

    def sentence(self, value: bool) -> str:
        """What to say once it has been saved."""
        if not self.needs_restart:
            return f"{self.subject} is {on_off(value)}. No restart is needed."
        return (
            f"{self.subject} is {on_off(value)}. That needs a restart, which the next command does. "
            "Unless the container has a name, its own files are not kept."
        )


TOGGLES = {
    "network": Toggle(("container", "network"), "The container's network", needs_restart=False),
    "ssh": Toggle(("container", "mountSsh"), "SSH agent forwarding"),
    "cwd": Toggle(("container", "mountCwd"), "The project's mount"),
    "skills": Toggle(("container", "mountSkills"), "The skills' mount"),
}
