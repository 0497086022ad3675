"""Making git ignore what is hidden. `git add -A` and `git stash -u` stop at a file that they cannot read."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from ...faults import logged
from ...host.git import excludes_file
from ...host.git_repository import MAX_CONFIG_BYTES, Repository, claimed_repository
from ...linux.fuse import host
from ...policy.decide import decide
from ...policy.git_folder import excludes_folder
from ...policy.model import Policy
from ...policy.types import Action, Ground, Request
from .plan import Plan

MAX_REPOSITORIES = 32

_SPECIAL = re.compile(r"[\\*?\[ ]")


def with_excludes(env: Mapping[str, str], policy: Policy, plan: Plan) -> Mapping[str, str]:
    """Each setting holds for one repository, and leaves its own files as they are."""
    count = env.get("GIT_CONFIG_COUNT") or "0"
    # Without the guard, a command could put its own config in the folder, for the next one to run.
    if not (plan.features.guarded and count.isdecimal()):
        return env
    added: dict[str, str] = {}
    hidden = list(_hidden_files(policy, plan).items())[:MAX_REPOSITORIES]
    with logged("telling git what is hidden", OSError):
        for number, (repository, paths) in enumerate(hidden, int(count)):
            lines = "".join(f"\n/{_escaped(os.path.relpath(path, repository.work_tree))}" for path in paths)
            excludes = _saved(policy, _own_excludes(policy, repository, env) + os.fsencode(lines))
            quoted = re.sub(r'["\\]', r"\\\g<0>", excludes)
            added |= {
                f"GIT_CONFIG_KEY_{number}": f"includeIf.gitdir:{_escaped(repository.git_folder)}.path",
                f"GIT_CONFIG_VALUE_{number}": _saved(
                    policy, os.fsencode(f'[core]\nexcludesFile = "{quoted}"\n')
                ),
                "GIT_CONFIG_COUNT": str(number + 1),
            }
    return {**env, **added}


def _hidden_files(policy: Policy, plan: Plan) -> dict[Repository, list[str]]:
    """Only those whose names a listing shows anyway."""
    found, repository_at = defaultdict(list), cache(claimed_repository)
    if policy.files.deny_read.rules or policy.files.ignores:
        for mount in plan.mounts:
            if mount.native or mount.folder or not mount.over or "\n" in mount.path:
                continue
            is_denied = decide(policy, Request(Action.READ, mount.path)).ground is Ground.DENIED
            if is_denied and (repository := repository_at(os.path.dirname(mount.path))):
                found[repository].append(mount.path)
    return found


def _own_excludes(policy: Policy, repository: Repository, env: Mapping[str, str]) -> bytes:
    """git takes only one such file, so the user's goes into ours."""
    path = os.path.realpath(excludes_file(repository, policy.home, env))
    if decide(policy, Request(Action.READ, path)).allowed:
        with contextlib.suppress(OSError), open(host.open_file(path), "rb") as file:
            return file.read(MAX_CONFIG_BYTES)
    return b""


def _escaped(path: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", path)


def _saved(policy: Policy, content: bytes) -> str:
    folder = excludes_folder(policy.private_temp)
    path = f"{folder}/{hashlib.sha256(content).hexdigest()[:32]}"
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    # A command on another backend could have left a symlink here.
    with host.Descriptor(host.open_path(folder, os.O_DIRECTORY)):
        if not os.path.exists(path):
            descriptor, staging = tempfile.mkstemp(dir=folder)
            with open(descriptor, "wb") as file:
                file.write(content)
            os.replace(staging, path)
    return path
