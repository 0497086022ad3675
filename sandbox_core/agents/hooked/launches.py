"""One run of an agent: its project, its flags and the variables that say where Sandgate's files are.

The agent passes on only the record's random name. So neither the model nor a project's settings can
point a call at another policy. Every hook imports this, so it loads nothing slow.
"""

from __future__ import annotations

import os

from ...errors import SessionError
from ...locations import CEILING_VARIABLE, CONFIG_FOLDER_VARIABLE, Locations, make_private_folder
from ...protocol import quick_json

LAUNCH_VARIABLE = "SANDGATE_LAUNCH"
# The record for runs that `sandgate setup` confines. It names no project.
INSTALLED = "installed"

_OF_THE_USER = ("HOME", CONFIG_FOLDER_VARIABLE, "XDG_STATE_HOME", "SANDGATE_TMPDIR")
_OF_THE_LOGIN = ("XDG_RUNTIME_DIR", CEILING_VARIABLE)


def folder_of(locations: Locations, agent: str) -> str:
    """No sandbox can write there."""
    return f"{locations.state_dir}/agents/{agent}"


class Launch:
    def __init__(
        self, name: str, project: str, pid: int, flags: list[str], variables: dict[str, str | None]
    ) -> None:
        self.name = name
        self.project = project
        self.pid = pid
        self.flags = flags
        self.variables = variables

    @classmethod
    def begin(cls, locations: Locations, agent: str, pid: int, flags: list[str]) -> Launch:
        variables = {name: locations.environ.get(name) for name in _OF_THE_USER + _OF_THE_LOGIN}
        _forget_ended(folder_of(locations, agent))
        launch = cls(f"{pid}-{os.urandom(12).hex()}", locations.project, pid, flags, variables)
        return launch._save(folder_of(locations, agent))

    @classmethod
    def install(cls, locations: Locations, agent: str) -> None:
        variables = {name: locations.environ.get(name) for name in _OF_THE_USER}
        cls(INSTALLED, "", 0, [], variables)._save(folder_of(locations, agent))

    @classmethod
    def find(cls, folder: str, name: str) -> Launch:
        try:
            with open(f"{folder}/launches/{os.path.basename(name)}.json", "rb") as file:
                return cls(**quick_json.loads(file.read()))
        except (OSError, ValueError, TypeError):
            agent = os.path.basename(folder)
            raise SessionError(
                f"Sandgate has no record of this run of {agent}, so nothing runs. "
                f"Start it with `sandgate {agent}`, or run `sandgate setup {agent}` again."
            ) from None

    def locations(self, project: str = "") -> Locations:
        """`project` is for the installed record."""
        pinned = {**os.environ, **self.variables}
        return Locations(self.project or project, {k: v for k, v in pinned.items() if v is not None})

    def _save(self, folder: str) -> Launch:
        make_private_folder(f"{folder}/launches")
        with open(f"{folder}/launches/{self.name}.json", "w") as file:
            file.write(quick_json.dumps(vars(self)))
        return self


def _forget_ended(folder: str) -> None:
    """With all else that was written for those runs, whose names start alike."""
    import contextlib

    with contextlib.suppress(FileNotFoundError):
        for name in os.listdir(f"{folder}/launches"):
            if (pid := name.partition("-")[0]).isdigit():
                try:
                    os.kill(int(pid), 0)
                except OSError:
                    os.unlink(f"{folder}/launches/{name}")
