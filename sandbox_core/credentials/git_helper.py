"""The user's own credential helper for git, which runs outside the sandbox, and its stand-in inside."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..host.git import small_text, user_config
from ..host.git_program import Setting, host_git, parse_config
from ..host.ownership import is_beyond_commands
from ..host.requests import path_request
from ..network.brokering import HELPER_HOST
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.types import Action

# A keychain may wait for the user.
MAX_SECONDS = 120

_STAND_IN = (
    '!f() { { echo "action=$1"; cat; echo; } | '
    f'bash --norc -c "$SANDGATE_TUNNEL" sandgate {HELPER_HOST} 1; }}; f'
)
# macOS's gits name the keychain's helper in system files of their own.
_MACOS_CONFIGS = (
    "/opt/homebrew/etc/gitconfig",
    "/usr/local/etc/gitconfig",
    "/Library/Developer/CommandLineTools/usr/share/git-core/gitconfig",
    "/Applications/Xcode.app/Contents/Developer/usr/share/git-core/gitconfig",
)
_STORES = (".git-credentials", ".config/git/credentials")
_WORTH_PARSING = re.compile("helper|sslca", re.IGNORECASE)
_HELPER_KEY = re.compile(r"credential\.(.*\.)?helper", re.DOTALL)
_USERS_SCOPES = ("system", "global", "command", "unknown")
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_CONFIG", "PWD", "OLDPWD")
_NO_QUESTIONS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS": "", "GCM_INTERACTIVE": "never"}


class HelperError(Exception):
    """Its text is a sentence, and holds nothing that the helper said."""


@dataclass(frozen=True)
class UserConfig:
    """What the user's git config says, in every file that it may include."""

    settings: tuple[Setting, ...]
    home: str

    @property
    def helper_keys(self) -> list[str]:
        return list(
            dict.fromkeys(key for key, value in self.settings if value and _HELPER_KEY.fullmatch(key))
        )

    def paths(self, name: str) -> list[str]:
        """The values of `http.NAME`, for any address."""
        values = (v for key, v in self.settings if v and key.startswith("http.") and key.endswith(f".{name}"))
        return [self.home + value[1:] if value.startswith("~/") else value for value in values]


def read_user_config(policy: Policy, env: Mapping[str, str]) -> UserConfig:
    files = [*user_config(policy.home, policy.project, env)[1]]
    files += _MACOS_CONFIGS if sys.platform == "darwin" else ()
    texts = (text for file in files if _WORTH_PARSING.search(text := small_text(file) or ""))
    found = [setting for text in texts for setting in parse_config(os.fsencode(text)).found]
    for name, key in env.items():
        if name.startswith("GIT_CONFIG_KEY_"):
            found.append(Setting(key, env.get(name.replace("KEY", "VALUE"))))
    stores = [it for it in found if it.value == "store" and _HELPER_KEY.fullmatch(it.key)]
    if stores and _is_store_given(policy):
        found = [it for it in found if it not in stores]
    return UserConfig(tuple(found), policy.home)


def _is_store_given(policy: Policy) -> bool:
    """Commands then hold the logins, and a prompt before their use would protect nothing."""
    paths = filter(os.path.isfile, (f"{policy.home}/{name}" for name in _STORES))
    return any(decide(policy, path_request(Action.READ, path)).allowed for path in paths)


def stand_in_parameters(config: UserConfig) -> str:
    """For GIT_CONFIG_PARAMETERS. An empty value clears the list, so the user's helpers do not run inside."""
    settings = [*(f"{key}=" for key in config.helper_keys), f"credential.helper={_STAND_IN}"]
    return " ".join("'" + setting.replace("'", "'\\''") + "'" for setting in settings)


def fill(policy: Policy, env: Mapping[str, str], cwd: str, query: Mapping[str, str]) -> tuple[str, str]:
    """The user's name and password. Raises HelperError."""
    outside = _environment(policy, env)
    settings = [Setting("credential.helper", ""), *_users_settings(policy, outside, cwd)]
    outside.pop("GIT_CONFIG_PARAMETERS", None)
    # Not as arguments, which every process can read.
    for number, (key, value) in enumerate(settings):
        outside[f"GIT_CONFIG_KEY_{number}"] = key
        outside[f"GIT_CONFIG_VALUE_{number}"] = "true" if value is None else value
    outside["GIT_CONFIG_COUNT"] = str(len(settings))
    given = "".join(f"{name}={value}\n" for name, value in query.items())
    lines = _git(["credential", "fill"], outside, "/", given).split("\n")
    answer = {name: value for name, _, value in (line.partition("=") for line in lines)}
    if "password" not in answer:
        raise HelperError(
            f"The user's git credential helper has no login for {query['host']}. "
            "The user can store one by running git outside the sandbox once."
        )
    return answer.get("username", ""), answer["password"]


def _users_settings(policy: Policy, env: Mapping[str, str], cwd: str) -> list[Setting]:
    """Read in the command's folder, so that `includeIf` applies. The repository's own are left out."""
    arguments = ["config", "--show-scope", "--show-origin", "-z", "--get-regexp", r"^credential\."]
    listed = _git(arguments, env, cwd) or _git(arguments, env, "/")
    words = iter(listed.split("\0"))
    found = []
    for scope, origin, record in zip(words, words, words, strict=False):
        key, has_value, value = record.partition("\n")
        if scope not in _USERS_SCOPES:
            continue
        places = [origin.removeprefix("file:")]
        if _HELPER_KEY.fullmatch(key) and not value.startswith(("store", "cache")):
            places += re.split(r"""[\s!"';=<>|&()]+""", re.sub(r"~|\$HOME|\$\{HOME\}", "\0", value))
        for place in _writable(policy, (place.replace("\0", policy.home) for place in places)):
            raise HelperError(f"git's credential helper was not run, since commands can change {place}.")
        found.append(Setting(key, value if has_value else None))
    return found


def _environment(policy: Policy, env: Mapping[str, str]) -> dict[str, str]:
    """Without whatever leads to a place that commands write, as PATH and PYTHONPATH may."""
    kept = {
        name: value
        for name, value in env.items()
        if name not in _REPOSITORY_VARIABLES and not _writable(policy, re.split(r"[\s:=]", value))
    }
    folders = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
    path = os.pathsep.join(folder for folder in folders if not _writable(policy, [folder]))
    return kept | _NO_QUESTIONS | {"PATH": path or os.defpath, "HOME": policy.home}


def _writable(policy: Policy, places: Iterable[str]) -> list[str]:
    return [place for place in places if is_writable(policy, place)]


def is_writable(policy: Policy, place: str) -> bool:
    """`place` may be any word of a setting, and only an absolute path that is no device counts."""
    return os.path.isabs(place) and not place.startswith("/dev/") and not is_beyond_commands(policy, place)


def _git(arguments: list[str], env: Mapping[str, str], cwd: str, given: str = "") -> str:
    if (program := host_git()) is None:
        raise HelperError("git's credential helper was not run, since git is not in a usual place.")
    try:
        done = subprocess.run(
            [program, *arguments],
            input=os.fsencode(given),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=cwd if os.path.isdir(cwd) else "/",
            env=env,
            timeout=MAX_SECONDS,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise HelperError(f"git's credential helper did not answer in {MAX_SECONDS} seconds.") from None
    except OSError as error:
        raise HelperError(f"git's credential helper could not be run: {error.strerror}.") from None
    return os.fsdecode(done.stdout) if done.returncode == 0 else ""
