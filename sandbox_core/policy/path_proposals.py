"""The path rule that a prompt offers: the one that avoids the next twenty prompts."""

from collections.abc import Callable
from dataclasses import replace

from .git_folder import grant_warning, granted_together
from .model import Policy
from .paths import decide_read, decide_write
from .patterns import PathRule, as_entry, parents, within
from .rule_set import RuleSet
from .types import SESSION, Action, Ground, Proposal, Request

# Below the home folder: each child belongs to one tool.
_TOOL_PARENTS = (
    ".cache",
    ".config",
    ".local/share",
    ".local/state",
    "Library/Caches",
    "Library/Application Support",
)
_SHARED_IN_HOME = (*_TOOL_PARENTS, ".local", "Library")
_SHARED_BY_SYSTEM = frozenset(
    {"/etc", "/usr", "/var", "/run", "/dev", "/proc", "/sys", "/mnt", "/media", "/private", "/Volumes"}
    | {"/tmp", "/var/tmp", "/private/tmp", "/private/etc", "/private/var"}
)


def propose_path(policy: Policy, request: Request, is_repository: Callable[[str], bool]) -> Proposal:
    path = request.target
    steps = [path, *(folder for folder in parents(path) if _would_allow(policy, folder, request))]
    chosen = (
        path if _ground(policy, request) is not Ground.DEFAULT else _usual(policy, request, is_repository)
    )
    if chosen in steps and chosen != policy.project:
        narrower = reversed(steps[: steps.index(chosen) + 1])
        chosen = next((step for step in narrower if not holds_programs(policy, step, request.action)), path)
    if request.action is Action.WRITE:
        chosen = granted_together(policy, path) or chosen
    chosen = chosen if chosen in steps else path

    def entry(step: str) -> str:
        return as_entry(step, project=policy.project, home=policy.home)

    return Proposal(entry(chosen), tuple(entry(step) for step in steps if step != "/" or step == path))


def holds_programs(policy: Policy, path: str, action: Action = Action.WRITE) -> bool:
    """Whether a rule for `path` would reach programs or start-up files, which run outside the sandbox."""
    host = policy.files.host
    if within(path, policy.project) and policy.project != policy.home:
        return False
    if host.programs.below(path) or host.protected.below(path):
        return True
    # pnpm keeps its store in a folder that is on PATH.
    return action is Action.WRITE and bool(host.programs.match(path)) and not host.caches.match(path)


def path_covers(policy: Policy, rule: PathRule, request: Request) -> bool:
    """Whether the request would be allowed once `rule` is granted."""
    files = policy.files
    if request.action is Action.READ:
        granted = replace(policy, files=replace(files, allow_read=files.allow_read.plus(rule)))
        return decide_read(granted, request).allowed
    granted = replace(policy, files=replace(files, allow_write=files.allow_write.plus(rule)))
    return decide_write(granted, request).allowed


def path_warning(policy: Policy, rule: PathRule) -> str | None:
    if rule.anchor == "/":
        return "This reaches across the whole disk."
    if within(policy.home, rule.anchor):
        return "This reaches across your whole home folder."
    if _is_shared(policy, rule.anchor):
        return "This folder holds the files of many programs."
    secret = policy.files.host.secrets.match(rule.anchor)
    if secret is not None:
        return f"This gives the agent {secret.note or 'credentials'}."
    programs = not within(rule.anchor, policy.project) and policy.files.host.programs.below(rule.anchor)
    if programs and not rule.pieces:
        return "This reaches programs or start-up files, which run outside the sandbox."
    return grant_warning(policy, rule.anchor)


def _ground(policy: Policy, request: Request) -> Ground:
    return (decide_read if request.action is Action.READ else decide_write)(policy, request).ground


def _would_allow(policy: Policy, folder: str, request: Request) -> bool:
    """As `path_covers`, but only the rules on the way to the target are indexed again."""
    files, path = policy.files, request.target
    near = replace(
        files,
        allow_read=RuleSet(files.allow_read.matches(path)),
        allow_write=RuleSet(files.allow_write.matches(path)),
    )
    return path_covers(replace(policy, files=near), PathRule.literal(folder, SESSION), request)


def _usual(policy: Policy, request: Request, is_repository: Callable[[str], bool]) -> str:
    path = request.target
    around = [path] * request.folder + parents(path)
    candidates = [folder for folder in around if not within(policy.home, folder)]
    if policy.project in candidates:
        return policy.project
    if cache := policy.files.host.caches.match(path):
        return cache.anchor
    for parent in _TOOL_PARENTS:
        for folder in (path, *candidates):
            if parents(folder)[:1] == [f"{policy.home}/{parent}"]:
                return folder
    candidates = [folder for folder in candidates if not _is_shared(policy, folder)]
    for folder in candidates:
        if is_repository(folder):
            return folder
    if candidates and candidates[-1].startswith(f"{policy.home}/."):
        return candidates[-1]
    return around[0] if around and around[0] in candidates else path


def _is_shared(policy: Policy, folder: str) -> bool:
    return folder in _SHARED_BY_SYSTEM or any(folder == f"{policy.home}/{name}" for name in _SHARED_IN_HOME)
