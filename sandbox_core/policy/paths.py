"""Deciding reads and writes. Each function is one step; the two at the top give the order."""

from collections.abc import Iterator
from dataclasses import replace

from .dependencies import is_spared, noting_spared
from .file_rules import Fence
from .git_folder import ignored_by_accident, is_config, matches_by_accident
from .model import Policy
from .patterns import PathRule, folded, parents, same_depth, spelling, within
from .project_files import configured_folder, leads_to_config
from .protected import PROTECTED_NAMES, protection
from .quiet import quiet_read, quiet_write
from .rule_set import RuleSet
from .scratch import is_scratch
from .types import BUILT_IN, DEFAULT, Decision, Ground, Level, Outcome, Quiet, Request

DEVICES = frozenset(
    f"/dev/{name}"
    for name in ("null", "zero", "full", "random", "urandom", "tty", "stdin", "stdout", "stderr")
)
# Below the home folder. Making one grants nothing, and a tool's own folder in it is what gets asked about.
_STANDARD_FOLDERS = frozenset({".cache", ".config", ".local", ".local/share", ".local/state", ".npm"})

_QUIET_NOTES = {
    Quiet.ABSENT: " Tools only probe it, so commands see it as absent.",
    Quiet.FILTERED: " Tools list it in passing, so commands see only what is allowed in it.",
    Quiet.REFUSED: " Programs do without it, so commands are refused without a prompt.",
}


def decide_read(policy: Policy, request: Request) -> Decision:
    files, path = policy.files, request.target
    if settled := _sealed(policy, request) or _scratch(policy, request):
        return settled
    allows = files.allow_read.matches(path) + files.allow_write.matches(path)
    denial, restated = _read_denial(policy, request, allows)
    decision = denial or _secret(policy, request, allows)
    if decision is None:
        if allows and not restated:
            return noting_spared(policy, request, _allowed(allows, "reading"))
        if provided := _provided_read(policy, request):
            return provided
        decision = _unlisted("reading")
    if not request.by_shell:
        return decision
    # git and others treat an unreadable config as fatal, and a missing one as fine.
    is_settings = denial and (_is_runtime(policy, path) or is_config(policy, path))
    quiet = quiet_read(policy, request) or (Quiet.ABSENT if is_settings else None)
    if denial and quiet is Quiet.FILTERED:
        return denial
    if quiet and not denial and files.host.settings.match(path):
        reason = f"{decision.reason} Commands get its settings without the credentials."
        return replace(decision, quiet=quiet, reason=reason)
    return _quieted(decision, quiet)


def decide_write(policy: Policy, request: Request) -> Decision:
    decision = _decide_write(policy, request)
    if request.by_shell and decision.ground in (Ground.DEFAULT, Ground.LEVEL, Ground.SECRET):
        return _quieted(decision, quiet_write(policy, request.target))
    return decision


def _decide_write(policy: Policy, request: Request) -> Decision:
    files, path = policy.files, request.target
    if settled := _sealed(policy, request) or _own(policy, request) or _scratch(policy, request):
        return settled
    if rule := _first(files.deny_write, request, policy.project):
        return _denied(rule, f"denyWrite has {rule.text}.")
    if own := _agents_own(files.host.scratch.writable, request):
        return own
    if policy.level is Level.READ:
        reason = "The level is read-only, so nothing may be written outside the private temp folder."
        return Decision(Outcome.DENY, "level r", policy.source_of("level"), reason, Ground.LEVEL)
    allows = files.allow_write.matches(path)
    restated = False
    if files.ignores or files.fences or _first(files.deny_read, request):
        denial, restated = _read_denial(policy, request, allows + files.allow_read.matches(path))
        if denial := denial or _hidden_below(policy, request) or _fenced_write(policy, request):
            return denial
    if asked := _secret(policy, request, allows) or _protected(policy, request, allows):
        return asked
    if allows and not restated:
        return noting_spared(policy, request, _allowed(allows, "writing"))
    return _provided_write(policy, request) or _unlisted("writing")


def _names(request: Request) -> tuple[str, ...]:
    return (request.target, request.written) if request.written else (request.target,)


def _first(rules: RuleSet, request: Request, project: str | None = None) -> PathRule | None:
    """A rule that covers the request under either name, or lies in a subtree that it moves.

    With `project`, the rules are the user's, and spare installed dependencies.
    """
    if rules.rules:
        for name in _names(request):
            if found := [rule for rule in rules.matches(name) if _is_meant(rule, name, project)]:
                return max(found, key=lambda rule: len(rule.anchor))
        if request.subtree:
            return next(iter(rules.below(request.target)), None)
    return None


def _is_meant(rule: PathRule, name: str, project: str | None) -> bool:
    return not (matches_by_accident(rule, name) or (project and is_spared(rule, name, project)))


def _sealed(policy: Policy, request: Request) -> Decision | None:
    if rule := _first(policy.files.host.sealed, request):
        what = rule.note or "Sandgate's sessions"
        reason = f"{what} live there, and nothing in a sandbox may reach them."
        return Decision(Outcome.DENY, rule.text, BUILT_IN, reason, Ground.OWN)
    return None


def _own(policy: Policy, request: Request) -> Decision | None:
    host = policy.files.host
    is_project_config = request.target in host.project_configs
    if not (is_project_config and request.checkout) and (rule := _first(host.own, request)):
        reason = f"Sandgate's own files are never writable from inside ({rule.note or 'a config file'})."
        if is_project_config:
            reason = (
                "It is Sandgate's own config. From inside, only git may change it, as in a switch or merge."
            )
        return Decision(Outcome.DENY, rule.text, BUILT_IN, reason, Ground.OWN)
    # The file tools run on the host, where these would reach other processes and the user's terminal.
    if not request.by_shell and request.target.startswith(("/proc/", "/sys/", "/dev/")):
        if request.target.startswith("/dev/shm/"):
            return None
        return Decision(Outcome.DENY, None, BUILT_IN, "The file tools never write to the kernel.", Ground.OWN)
    return None


def _scratch(policy: Policy, request: Request) -> Decision | None:
    if is_scratch(policy.private_temp, request.target):
        reason = "It is in the session's private temp folder."
        return Decision(Outcome.ALLOW, policy.private_temp, BUILT_IN, reason, Ground.RUNTIME)
    if request.by_shell and request.target in DEVICES:
        return Decision(Outcome.ALLOW, request.target, BUILT_IN, "Every command may use it.", Ground.RUNTIME)
    return None


def _agents_own(folders: tuple[str, ...], request: Request) -> Decision | None:
    for folder in () if request.by_shell else folders:
        if within(request.target, folder):
            reason = "It is one of this agent's own scratch files."
            return Decision(Outcome.ALLOW, folder, BUILT_IN, reason, Ground.RUNTIME)
    return None


def _read_denial(policy: Policy, request: Request, allows: list[PathRule]) -> tuple[Decision | None, bool]:
    """The denial, if any; and whether an entry that only restates the default outranks `allows`."""
    files = policy.files
    restated = False
    for name in _names(request):
        for ignore in files.ignores:
            inside = files.deny_read.spelled_under(name, ignore.root)
            if inside and (line := ignore.match(inside, request.folder)):
                if ignored_by_accident(ignore, line, name):
                    continue
                reason = f"An ignore file hides it with {line.text}."
                return Decision(Outcome.DENY, line.text, line.source, reason, Ground.DENIED), False
        for rule in files.deny_read.matches(name):
            if not _is_meant(rule, name, policy.project):
                continue
            rivals = allows
            if name != request.target:
                rivals = files.allow_read.matches(name) + files.allow_write.matches(name)
            if _restates_default(policy, rule, name):
                restated |= name == request.target and not _outranked(rule, rivals)
            elif not (_named(name, rivals + allows, request) if rule.wild else _outranked(rule, rivals)):
                return _denied(rule, f"denyRead has {rule.text}."), False
    fence = _fence(policy, request.target)
    if fence and fence.readable is not None and not _inside_fence(fence, request):
        reason = f"The project at {fence.root} is narrowed to other paths."
        return Decision(Outcome.DENY, fence.root, fence.source, reason, Ground.DENIED), False
    return None, restated


def _outranked(deny: PathRule, allows: list[PathRule]) -> bool:
    return any(len(allow.anchor) >= len(deny.anchor) for allow in allows)


def _named(name: str, allows: list[PathRule], request: Request) -> bool:
    """Whether an allow entry spells out this very path."""
    spelled = {spelling(name, False), spelling(request.target, False)}
    return any(not allow.wild and spelling(allow.anchor, False) in spelled for allow in allows)


def _restates_default(policy: Policy, rule: PathRule, path: str) -> bool:
    as_written = rule.respelled(False).covers(spelling(path, False))
    fold_case = policy.files.deny_read.fold_case or not as_written
    path = spelling(path, fold_case)
    matched = path[: rule.respelled(fold_case).matched_length(path)]
    return any(within(spelling(place, fold_case), matched) for place in (policy.project, policy.home))


def _hidden_below(policy: Policy, request: Request) -> Decision | None:
    """Moving a folder would carry what is hidden in it to a name that is not."""
    if request.subtree:
        for rule in policy.files.deny_read.below(request.target):
            return _denied(rule, f"denyRead has {rule.text}, which is inside it.")
    return None


def _fence(policy: Policy, path: str) -> Fence | None:
    if not policy.files.fences:
        return None
    around = [
        fence for fence in policy.files.fences if policy.files.deny_read.spelled_under(path, fence.root)
    ]
    return max(around, key=lambda fence: len(fence.root)) if around else None


def _inside_fence(fence: Fence, request: Request) -> bool:
    lists = [rules for rules in (fence.readable, fence.writable) if rules is not None]
    path = request.target
    return any(rules.match(path) or (request.folder and rules.below(path)) for rules in lists)


def _fenced_write(policy: Policy, request: Request) -> Decision | None:
    for fence in _fences_touched(policy, request):
        if fence.writable is not None and not fence.writable.match(request.target):
            state = "narrowed to other paths" if fence.writable.rules else "read-only"
            reason = f"The project at {fence.root} is {state}."
            return Decision(Outcome.DENY, fence.root, fence.source, reason, Ground.DENIED)
    return None


def _fences_touched(policy: Policy, request: Request) -> Iterator[Fence]:
    if fence := _fence(policy, request.target):
        yield fence
    if request.subtree:
        under = policy.files.deny_read.spelled_under
        yield from (fence for fence in policy.files.fences if under(fence.root, request.target))


def _secret(policy: Policy, request: Request, allows: list[PathRule]) -> Decision | None:
    secrets, path = policy.files.host.secrets, request.target
    rule = secrets.match(path) or (next(iter(secrets.below(path)), None) if request.subtree else None)
    if rule:
        text, root, what = rule.text, same_depth(path, rule.anchor), rule.note or "credentials"
    elif not request.by_shell and within(path, "/proc"):
        text, root, what = "/proc", "/proc", "other processes' environments"
    else:
        return None
    if any(within(folded(allow.anchor), folded(root)) for allow in allows):
        return None
    reason = f"It is a secret: {text} holds {what}. Only an entry that names it allows it."
    return Decision(Outcome.ASK, text, BUILT_IN, reason, Ground.SECRET)


def _protected(policy: Policy, request: Request, allows: list[PathRule]) -> Decision | None:
    change = request.change
    if change and change.harmless:
        return None
    for name in _names(request):
        found = protection(policy, name, folder=request.folder, subtree=request.subtree)
        if found is None or (found.why == PROTECTED_NAMES[".pi"] and _is_checkout(request, name)):
            continue
        # Through a symlink, an entry lifts it by naming either the protected name or the file itself.
        if not any(within(allow.anchor, found.root) or allow.anchor == request.target for allow in allows):
            reason = f"It is protected: {found.why}. {change.summary if change else ''}".rstrip()
            return Decision(Outcome.ASK, found.root, BUILT_IN, reason, Ground.PROTECTED)
    return None


def _is_checkout(request: Request, name: str) -> bool:
    """By the name itself: a config may be a symlink to something that pi runs."""
    return request.checkout and (leads_to_config(name) if request.folder else bool(configured_folder(name)))


def _is_runtime(policy: Policy, path: str) -> bool:
    return policy.files.host.runtime_read.match(path) is not None


def _provided_read(policy: Policy, request: Request) -> Decision | None:
    host, path = policy.files.host, request.target
    if rule := host.agent_read.match(path):
        reason = f"Commands and the file tools may read {rule.note or rule.text}."
        return Decision(Outcome.ALLOW, rule.text, BUILT_IN, reason, Ground.RUNTIME)
    if not request.by_shell:
        return _agents_own(host.scratch.readable + host.scratch.writable, request)
    if rule := host.runtime_read.match(path) or host.runtime_write.match(path):
        return _by_preset(rule, "read")
    if within(path, "/proc"):
        reason = "Commands may read about their own processes."
        return Decision(Outcome.ALLOW, "/proc", BUILT_IN, reason, Ground.RUNTIME)
    return None


def _provided_write(policy: Policy, request: Request) -> Decision | None:
    files, path = policy.files, request.target
    if request.by_shell and (rule := files.host.runtime_write.match(path)):
        return _by_preset(rule, "write")
    # Asked about, this would propose all of `.pi`, which holds what pi runs.
    if _is_checkout(request, path) and files.allow_write.match(policy.project):
        for rule in files.host.agent_read.matches(path):
            if rule.covers(policy.project):
                reason = "git may write the config files of the repository around the project."
                return Decision(Outcome.ALLOW, rule.text, BUILT_IN, reason, Ground.RUNTIME)
    if request.new_folder:
        for rule in files.allow_write.below(path):
            if path in parents(rule.anchor):
                reason = f"The folder leads to {rule.text}, which may be written."
                return Decision(Outcome.ALLOW, rule.text, rule.source, reason, Ground.ALLOWED)
        # No rule is proposed for a tool's home, such as ~/.cargo, so what goes in it is asked about.
        tools_home = request.by_shell and files.host.programs.below(path)
        if within(path, policy.home) and (tools_home or path[len(policy.home) + 1 :] in _STANDARD_FOLDERS):
            reason = "Any program may make this standard folder."
            return Decision(Outcome.ALLOW, path, BUILT_IN, reason, Ground.RUNTIME)
    return None


def _by_preset(rule: PathRule, verb: str) -> Decision:
    reason = f"Commands may {verb} {rule.text} ({rule.note or 'runtime'}). The file tools may not."
    return Decision(Outcome.ALLOW, rule.text, rule.source, reason, Ground.RUNTIME)


def _allowed(allows: list[PathRule], doing: str) -> Decision:
    rule = allows[0] if len(allows) == 1 else max(allows, key=lambda rule: len(rule.anchor))
    return Decision(
        Outcome.ALLOW, rule.text, rule.source, f"“{rule.text}” allows {doing} it.", Ground.ALLOWED
    )


def _denied(rule: PathRule, reason: str) -> Decision:
    return Decision(Outcome.DENY, rule.text, rule.source, reason, Ground.DENIED)


def _unlisted(doing: str) -> Decision:
    return Decision(Outcome.ASK, None, DEFAULT, f"No rule allows {doing} it.", Ground.DEFAULT)


def _quieted(decision: Decision, quiet: Quiet | None) -> Decision:
    return replace(decision, quiet=quiet, reason=decision.reason + _QUIET_NOTES[quiet]) if quiet else decision
