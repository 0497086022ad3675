"""Where Sandgate keeps things.

`sandgate run` imports this on its hot path, so it uses `os` and one hash, and nothing slower.
"""

import os
import stat
from _blake2 import blake2s  # hashlib would load OpenSSL, which costs more than the command

from .errors import SessionError, UsageError

# The level that a parent agent was given, and that nothing started under it may rise above.
CEILING_VARIABLE = "PI_SANDBOX_LEVEL"
CONFIG_FOLDER_VARIABLE = "PI_CODING_AGENT_DIR"


class Locations:
    """Every path that belongs to one user's work on one project. All are absolute."""

    def __init__(self, project: str | os.PathLike[str] = ".", environ: dict[str, str] | None = None) -> None:
        self.environ = dict(os.environ) if environ is None else environ
        try:
            self.project = os.path.realpath(project)
        except FileNotFoundError:
            raise UsageError("The current folder was deleted. Change to one that exists.") from None
        self.home = os.path.realpath(self.environ.get("HOME") or os.path.expanduser("~"))
        self.key = blake2s(os.fsencode(self.project), digest_size=8).hexdigest()

        self.agent_dir = self._folder(CONFIG_FOLDER_VARIABLE, f"{self.home}/.pi/agent")
        self.global_config = f"{self.agent_dir}/sandbox.json"
        self.project_config = os.path.join(self.project, ".pi", "sandbox.json")

        self.state_dir = self._folder("XDG_STATE_HOME", f"{self.home}/.local/state") + "/sandgate"
        self.audit_log = f"{self.state_dir}/audit/{self.key}.jsonl"
        self.command_log = f"{self.state_dir}/commands/{self.key}.jsonl"
        self.changes_root = f"{self.state_dir}/changes"
        self.changes = f"{self.changes_root}/{self.key}"

        uid = os.getuid()
        shared_temp = os.path.realpath("/tmp")
        usual_roots = (f"{shared_temp}/sandgate-{uid}", f"/run/user/{uid}/sandgate")
        runtime = self._folder("XDG_RUNTIME_DIR", "")
        self.runtime_root = (
            f"{os.path.realpath(runtime)}/sandgate" if os.path.isdir(runtime) else usual_roots[0]
        )
        # A session started from another login may use another root; no sandbox may reach any.
        self.runtime_roots = tuple(dict.fromkeys((self.runtime_root, *usual_roots)))
        self.session_dir = f"{self.runtime_root}/{self.key}"
        self.socket = f"{self.session_dir}/socket"
        self.session_log = f"{self.state_dir}/logs/{self.key}.log"

        # On disk, because builds outgrow the runtime folder, and short, because tools put sockets in it.
        temp_parent = os.path.realpath(self._folder("SANDGATE_TMPDIR", shared_temp))
        self.temp_root = f"{temp_parent}/sandgate-tmp-{uid}"
        self.private_temp = f"{self.temp_root}/{self.key}"

    def at(self, project: str) -> "Locations":
        """The same user's paths for another project."""
        return self if project == self.project else Locations(project, self.environ)

    @property
    def ceiling(self) -> str | None:
        return self.environ.get(CEILING_VARIABLE) or None

    def _folder(self, variable: str, default: str) -> str:
        value = self.environ.get(variable)
        if not value:
            return default
        if value == "~" or value.startswith("~/"):
            value = self.home + value[1:]
        return os.path.abspath(value)

    def require_project(self) -> None:
        if not os.path.isdir(self.project):
            raise UsageError(
                f"The project folder {self.project} does not exist. "
                "Restore it, or name another with --project."
            )


def require_private_folder(path: str) -> None:
    """Refuse a folder that another user could have planted in a shared place such as /tmp."""
    found = os.lstat(path)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise SessionError(f"{path} must be a folder that only you can open. Remove it and try again.")


def make_private_folder(path: str) -> None:
    try:
        os.makedirs(path, mode=0o700, exist_ok=True)
    except OSError as error:
        raise SessionError(f"Cannot create {path}: {error.strerror}. Fix that and try again.") from None
    require_private_folder(path)
