"""Where variables put secrets and start-up files, in place of the usual folder or file."""

import os
from collections.abc import Iterable, Iterator, Mapping

from ..locations import Locations
from ..policy.patterns import PathRule, as_entry, within
from ..policy.types import BUILT_IN
from . import places
from .settings_files import is_safe_as_it_is, settings_format

# A usual place, and the variables that move it with all that is in it.
_MOVED_BY = {
    "~/.config": "XDG_CONFIG_HOME",
    "~/.local/share": "XDG_DATA_HOME",
    "~/.local/state": "XDG_STATE_HOME",
    "~/.cache": "XDG_CACHE_HOME",
    "~/.gnupg": "GNUPGHOME",
    "~/.config/sops": "SOPS_AGE_KEY_FILE",
    "~/.aws": """AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_CREDENTIAL_FILE AWS_WEB_IDENTITY_TOKEN_FILE
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AWS_LOGIN_CACHE_DIRECTORY BOTO_CONFIG""",
    "~/.azure": "AZURE_CONFIG_DIR AZURE_FEDERATED_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH",
    "~/.config/gcloud": """CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS
        CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE""",
    "~/.kube": "KUBECONFIG",
    "~/.docker": "DOCKER_CONFIG",
    "~/.docker/config.json": "REGISTRY_AUTH_FILE",
    "~/.oci": "OCI_CLI_CONFIG_FILE OCI_CONFIG_FILE OCI_CLI_KEY_FILE",
    "~/.s3cfg": "S3CMD_CONFIG",
    "~/.terraformrc": "TF_CLI_CONFIG_FILE",
    "~/.config/rclone": "RCLONE_CONFIG",
    "~/.config/doctl": "DIGITALOCEAN_CONFIG",
    "~/.netrc": "NETRC",
    "~/.pgpass": "PGPASSFILE PGSERVICEFILE",
    "~/.my.cnf": "MYSQL_TEST_LOGIN_FILE",
    "~/.password-store": "PASSWORD_STORE_DIR",
    "~/.config/op": "OP_CONFIG_DIR",
    "/etc/krb5.keytab": "KRB5_KTNAME KRB5_CLIENT_KTNAME",
    "~/.npmrc": "NPM_CONFIG_USERCONFIG npm_config_userconfig",
    "~/.pypirc": "TWINE_CONFIG_FILE",
    "~/.cargo": "CARGO_HOME",
    "~/.gradle": "GRADLE_USER_HOME",
    "~/.m2": "MAVEN_USER_HOME",
    "~/.config/pip/pip.conf": "PIP_CONFIG_FILE",
    "~/.config/uv/uv.toml": "UV_CONFIG_FILE",
    "~/.config/gh": "GH_CONFIG_DIR",
    "~/.config/glab-cli": "GLAB_CONFIG_DIR",
    "~/.config/hub": "HUB_CONFIG",
    "~/.config/pypoetry": "POETRY_CONFIG_DIR",
    "~/.local/share/uv/credentials": "UV_CREDENTIALS_DIR",
    "~/.cache/huggingface": "HF_HOME",
    "~/.cache/huggingface/token": "HF_TOKEN_PATH",
    "~/.claude": "CLAUDE_CONFIG_DIR",
    "~/.codex": "CODEX_HOME",
    "~/.copilot": "COPILOT_HOME",
    "~/.config/opencode": "OPENCODE_CONFIG_DIR OPENCODE_CONFIG",
    "~/.config/google-chrome": "CHROME_USER_DATA_DIR",
    "~/.bash_history": "HISTFILE",
}
# The variables that stand in for a folder for one tool alone, and how that tool's names in it start.
_MOVED_IN_PART = {
    "ZDOTDIR": ("~", (".z",)),
    "CLAUDE_CONFIG_DIR": ("~", (".claude.json",)),
    "GEMINI_CLI_HOME": ("~", (".gemini",)),
    "MYSQL_HOME": ("~", (".my.cnf",)),
    "CHROME_CONFIG_HOME": ("~/.config", ("google-chrome", "chromium")),
}
_LISTS = ("KUBECONFIG",)
_MOVES: list[tuple[str, str, tuple[str, ...]]] = [
    (name, usual, ("",)) for usual, names in _MOVED_BY.items() for name in names.split()
]
_MOVES += [(name, usual, starts) for name, (usual, starts) in _MOVED_IN_PART.items()]
VARIABLES = frozenset(name for name, _, _ in _MOVES)

# A variable, and one absolute path that it names.
Move = tuple[str, str]


def moves_in(environ: Mapping[str, str], home: str, cwd: str) -> list[Move]:
    found = []
    for name in sorted(VARIABLES & environ.keys()):
        value = environ[name].removeprefix("FILE:")
        for path in value.split(os.pathsep) if name in _LISTS else [value]:
            if path and "\0" not in path:
                expanded = home + path[1:] if within(path, "~") else path
                found.append((name, "/" + os.path.normpath(os.path.join(cwd, expanded)).lstrip("/")))
    return found


def moved_secrets(locations: Locations, moves: Iterable[Move]) -> Iterator[PathRule]:
    for move in moves:
        for note, table in places.SECRETS.items():
            for usual, path in _moved(locations, move, table):
                # A project's own settings are the agent's to read, unless they hold a password.
                if not (usual in places.TOOL_SETTINGS.split() and _in_project(locations, path)):
                    yield _rule(locations, path, note)
        for usual, path in _moved(locations, move, places.TOOL_SETTINGS):
            if os.path.isfile(path) and not is_safe_as_it_is(path, settings_format(usual)):
                yield _rule(locations, path, "credentials")


def moved_start_up(locations: Locations, moves: Iterable[Move]) -> Iterator[PathRule]:
    for move in moves:
        for why, table in places.PROTECTED.items():
            yield from (_rule(locations, path, why) for _, path in _moved(locations, move, table))


def _moved(locations: Locations, move: Move, table: str) -> Iterator[tuple[str, str]]:
    """Each of the table's places that the variable moves, and where to."""
    variable, target = move
    for name, usual, starts in _MOVES:
        for place in table.split() if name == variable else ():
            rest = place[len(usual) :]
            if within(place, usual) and rest[1:].startswith(starts) and "*" not in rest:
                # MySQL's name has no dot there.
                path = os.path.normpath(target + (rest.replace("/.", "/") if name == "MYSQL_HOME" else rest))
                real = os.path.realpath(path)
                # `HISTFILE=/dev/null` switches it off, and `GNUPGHOME=.` must not close the project.
                is_off = within(real, "/dev") and not real.startswith("/dev/shm/")
                if not (is_off or within(locations.project, real) or within(locations.home, real)):
                    yield place, path


def _in_project(locations: Locations, path: str) -> bool:
    return within(path, locations.project) and not within(locations.home, locations.project)


def _rule(locations: Locations, path: str, note: str) -> PathRule:
    return PathRule(as_entry(path, project="/", home=locations.home), BUILT_IN, path, note=note)
