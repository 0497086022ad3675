"""Sentences that say exactly which rules of a policy this machine enforces less than fully. This is pure."""

from collections.abc import Iterable, Sequence

from ...policy.model import Policy
from ...policy.network import shares_host_network
from ...policy.patterns import PathRule
from ...policy.types import Level
from .features import Features
from .plan import MountAccess, Plan
from .searches import FolderSearch, is_vast

_MAX_NAMED = 6


def weaknesses(policy: Policy, plan: Plan, searched: Sequence[tuple[FolderSearch, bool]]) -> list[str]:
    """`searched` has each search, and whether there was too much to search."""
    features = plan.features
    sentences = [] if features.gated else _without_gate(policy, features)
    sentences += [] if features.guarded else _without_guard(policy, plan)
    rules = [
        rule for rule in policy.files.deny_read if _lies_in(plan, rule, MountAccess.READ, MountAccess.WRITE)
    ]
    rules += [
        rule for search, gave_up in searched if not (gave_up or search.for_writes) for rule in search.globs
    ]
    ignores = any(search.ignores and not gave_up for search, gave_up in searched)
    if subject := " and ".join([f"denyRead {_named(rules)}"] * bool(rules) + ["the ignore files"] * ignores):
        how_long = "for a moment, until it is hidden" if features.gated else "until it ends"
        sentences.append(
            f"If a program outside the sandbox makes or replaces a match for {subject} in an allowed folder, "
            f"a command that is already running can read it {how_long}."
        )
    return sentences


def _without_gate(policy: Policy, features: Features) -> list[str]:
    sentences = [
        "Without FUSE, a read outside the allowed paths is not held: the path looks absent, and you are "
        "asked afterwards only if the command's errors name it.",
        "Without FUSE, a change to what may be read reaches only later commands.",
    ]
    if features.guarded:
        sentences.append(
            "Without FUSE, a write that you grant happens, but only later commands can read it back."
        )
    globs = [rule for rule in (*policy.files.allow_read, *policy.files.allow_write) if rule.pieces]
    if globs:
        sentences.append(
            f"Without FUSE, commands cannot read what only {_named(globs)} allows. Name the folder."
        )
    return sentences


def _without_guard(policy: Policy, plan: Plan) -> list[str]:
    lead, files = "Without a seccomp listener,", policy.files
    sentences = []
    if policy.level is not Level.READ:
        sentences += [
            f"{lead} a write outside the writable paths is not held: it fails, and you are asked afterwards. "
            "A change to what may be written reaches only later commands.",
            f"{lead} protected paths (such as .envrc, .pi and git hooks) are read-only if they exist, but a "
            "command can create one that does not.",
        ]
        writable = (
            mount.path for mount in plan.mounts if mount.over is not MountAccess.WRITE is mount.access
        )
        if vast := [path for path in writable if is_vast(policy, path)]:
            sentences.append(
                f"{lead} {_listed(vast)} is not searched for protected names, "
                "so those of other projects in it can be written."
            )
        for name, rules in (("denyWrite", files.deny_write), ("denyRead", files.deny_read)):
            if open_ended := [rule for rule in rules if rule.pieces or _is_creatable(plan, rule)]:
                sentences.append(
                    f"{lead} {name} {_named(open_ended)} covers only what exists when a command starts, "
                    "so the command can create a new match."
                )
        if files.ignores:
            sentences.append(f"{lead} a command can create a file that an ignore file matches.")
        if missing := [rule for rule in (*files.host.own, *files.host.secrets) if _is_creatable(plan, rule)]:
            sentences.append(f"{lead} a command can create {_named(missing)}, which must not be written.")
        unbound = [rule for rule in files.allow_write if rule.pieces or _is_unbound(plan, rule)]
        if unbound:
            sentences.append(
                f"{lead} allowWrite {_named(unbound)} has no effect unless it names what exists."
            )
    if not shares_host_network(policy):
        sentences.append(f"{lead} a program that ignores the proxy fails, and you are not asked.")
    if plan.unix_sockets:
        sentences.append(f"{lead} allowAllUnixSockets opens only the sockets in folders that may be read.")
    else:
        sentences.append(
            f"{lead} commands cannot use unix sockets at all, even their own or those that allowUnixSockets "
            "or forwardSshAgent opens."
        )
    return sentences


def _lies_in(plan: Plan, rule: PathRule, *accesses: MountAccess) -> bool:
    folder = rule.anchor.rpartition("/")[0]
    return not rule.pieces and plan.access_at(folder) in accesses


def _is_creatable(plan: Plan, rule: PathRule) -> bool:
    return rule.anchor not in plan.by_path and _lies_in(plan, rule, MountAccess.WRITE)


def _is_unbound(plan: Plan, rule: PathRule) -> bool:
    return rule.anchor not in plan.by_path and plan.access_at(rule.anchor) is not MountAccess.WRITE


def _named(rules: Iterable[PathRule]) -> str:
    return _listed(list(dict.fromkeys(rule.text for rule in rules)))


def _listed(texts: list[str]) -> str:
    more = f" and {len(texts) - _MAX_NAMED} more" if len(texts) > _MAX_NAMED else ""
    return ", ".join(texts[:_MAX_NAMED]) + more
