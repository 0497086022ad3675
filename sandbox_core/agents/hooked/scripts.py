"""The two small programs that an agent is told to run. They say where Sandgate's Python is."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...errors import SaveError
from ...locations import Locations, make_private_folder
from .launches import folder_of

_RUN_SHELL = "import sys; from sandgate_app.cli.agent_shell import main; sys.exit(main(sys.argv[1:]))"


class Scripts:
    def __init__(self, locations: Locations, agent: str) -> None:
        self.folder = folder_of(locations, agent)
        self.hook = f"{self.folder}/hook"
        self.shell = f"{self.folder}/shell"
        self._state_dir = locations.state_dir

    @property
    def hook_line(self) -> str:
        """For an agent that gives its hook to a shell. Any failure blocks, if it has a reason."""
        return f"{shlex.quote(self.hook)} || {{ echo '[sandgate] The call was blocked.' >&2; exit 2; }}"

    @property
    def after_line(self) -> str:
        """The same for the hook after a call, when there is nothing left to block."""
        return shlex.quote(self.hook)

    def write(self, project_variable: str | None) -> None:
        for path, text in self._texts(project_variable):
            self.put(path, text, 0o700)

    def are_current(self, project_variable: str | None) -> bool:
        return all(
            os.access(path, os.X_OK) and Path(path).read_bytes() == os.fsencode(text)
            for path, text in self._texts(project_variable)
        )

    def _texts(self, project_variable: str | None) -> Iterator[tuple[str, str]]:
        hook = ["-S", str(Path(__file__).with_name("hook.py")), self.folder, project_variable or ""]
        shell = ["-c", _RUN_SHELL, self.folder, "parent" if project_variable else "launch"]
        for path, words in ((self.hook, hook), (self.shell, shell)):
            yield path, f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", *words])} "$@"\n'

    def put(self, path: str, text: str, mode: int = 0o600) -> str:
        """An agent that starts meanwhile sees all of one version."""
        make_private_folder(self._state_dir)
        try:
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                draft = Path(folder, "draft")
                draft.write_text(text, encoding="utf-8", errors="surrogateescape")
                draft.chmod(mode)
                draft.replace(path)
        except OSError as error:
            raise SaveError(f"Cannot write {path}: {error.strerror}. Fix that and try again.") from None
        return path
