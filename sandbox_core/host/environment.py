"""The environment that a sandboxed command gets."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from ..locations import CEILING_VARIABLE
from ..policy.decide import decide
from ..policy.model import Policy
from ..policy.types import Action, Request
from . import credentials

# They only look like credentials. Without its keys, git rejects GIT_CONFIG_COUNT; the network
# decides about the agent's socket and replaces the proxy's address.
_HARMLESS_NAME = re.compile(r"GIT_CONFIG_KEY_\d+|SSH_AUTH_SOCK|(https?|all|ftp)_proxy", re.IGNORECASE)
# A shorter value turns up in other variables by chance.
SHORTEST_RECOGNISED = 10


def is_masked(policy: Policy, name: str) -> bool:
    return any(mask.name == name for mask in policy.credentials.masks)


def is_denied(policy: Policy, name: str) -> bool:
    """Whether its value is kept from commands whatever else passes it."""
    return is_masked(policy, name) or any(fnmatchcase(name, entry.text) for entry in policy.deny_env)


def is_passed(policy: Policy, name: str) -> bool:
    return not is_denied(policy, name) and any(fnmatchcase(name, entry.text) for entry in policy.pass_env)


def is_given(policy: Policy, name: str) -> bool:
    """Whether commands have it, be it as a placeholder."""
    return is_masked(policy, name) or is_passed(policy, name)


# Every command asks the same of its variables. A policy never changes, so neither does the answer.
@lru_cache(maxsize=512)
def is_withheld(policy: Policy, name: str, value: str) -> bool:
    if is_denied(policy, name):
        return True
    if _HARMLESS_NAME.fullmatch(name) or is_passed(policy, name):
        return False
    return bool(credentials.NAME.search(name) or credentials.VALUE.search(value))


@lru_cache(maxsize=16)
def _allows(policy: Policy, action: Action, path: str) -> bool:
    return decide(policy, Request(action, path)).allowed


def command_environment(policy: Policy, env: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if not is_withheld(policy, name, value)}
    # A copy of a masked value under another name would give it away.
    for mask in policy.credentials.masks:
        if len(secret := env.get(mask.name, "").strip()) >= SHORTEST_RECOGNISED:
            kept = {name: value for name, value in kept.items() if secret not in value}
    temp = policy.private_temp
    quieting = {
        "npm_config_logs_dir": f"{temp}/npm-logs",
        "npm_config_update_notifier": "false",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        # Or `git status` writes the index, and so asks or is refused in a repository that it may only read.
        "GIT_OPTIONAL_LOCKS": "0",
        "TMPPREFIX": f"{temp}/zsh",
        # Even a headless Chromium opens the user's own profile, with its cookies and passwords.
        "CHROME_CONFIG_HOME": f"{temp}/browser",
    }
    # npm makes its cache on every start, even to run a script.
    cache = f"{policy.home}/.npm"
    if not os.path.isdir(cache) and not _allows(policy, Action.WRITE, cache):
        quieting["npm_config_cache"] = f"{temp}/npm-cache"
    # pip, uv and requests open ~/.netrc for every download, whether or not it names the host.
    if not _allows(policy, Action.READ, f"{policy.home}/.netrc"):
        quieting["NETRC"] = f"{temp}/no-netrc"
    # uv locks its store of logins whenever a package is not found.
    if not _allows(policy, Action.WRITE, f"{policy.home}/.local/share/uv/credentials"):
        quieting["UV_CREDENTIALS_DIR"] = f"{temp}/uv-credentials"
    already_set = {name.lower() for name in kept}
    kept.update({name: value for name, value in quieting.items() if name.lower() not in already_set})
    kept.update({name: temp for name in ("TMP", "TEMP") if name in kept}, TMPDIR=temp)
    kept[CEILING_VARIABLE] = policy.level.value
    return kept
