"""The section of the system prompt that tells the model its limits."""

from collections.abc import Iterable

from ...policy.model import Policy
from ...policy.text import shortened, visible
from ...policy.types import Approval, Level, NetworkMode

# The section is sent with every request, so a long list is cut.
_MOST_ENTRIES = 12


def instructions(policy: Policy, backend_notes: list[str]) -> str:
    if policy.enabled and policy.locked:
        return unusable(policy.locked)
    if not policy.confined:
        return "The sandbox is off. Commands and file tools have all of the user's access."
    asks = policy.approval is not Approval.NEVER
    if policy.backend.kind.in_container:
        # The host's allowances mean nothing in a container, and its notes say what is there.
        hosts = [_network(policy)] if policy.backend.container.network else []
        lines = [*backend_notes, *_denials(policy), *hosts]
    else:
        lines = ["Commands and file tools run in a sandbox.", *_allowances(policy), *_denials(policy)]
        lines += [_network(policy), *backend_notes]
    if asks:
        lines.append("Other access asks the user by itself, so make the call and wait for it.")
    else:
        lines.append("Other access is refused, and nobody is asked.")
    lines.append("If something is refused, do not work around it. Tell the user what you need and why.")
    if asks and policy.ceiling is Level.YOLO:
        lines.append(
            "Only when a command cannot work in a sandbox at all, set sandbox_permissions to "
            '"require_escalated" and give an escalation_reason.'
        )
    return "\n".join(filter(None, lines))


def unusable(why: str) -> str:
    return f"The sandbox cannot be used, so every tool will refuse. Tell the user: {visible(why)}"


def _allowances(policy: Policy) -> list[str]:
    files = policy.files
    reads, writes = [rule.text for rule in files.allow_read], [rule.text for rule in files.allow_write]
    if policy.level is Level.READ:
        lines = ["The level is read-only: nothing can be written.", _listed("Readable", reads + writes)]
    else:
        lines = [
            _listed("Readable and writable", writes),
            _listed("Also readable", (text for text in reads if text not in writes)),
        ]
    return [*lines, f"For temporary files use $TMPDIR ({policy.private_temp}), which can always be written."]


def _denials(policy: Policy) -> list[str]:
    return [
        _listed("Never writable", (rule.text for rule in policy.files.deny_write)),
        _listed("Never readable", (rule.text for rule in policy.files.deny_read)),
    ]


def _network(policy: Policy) -> str:
    network = policy.network
    if network.mode is NetworkMode.OPEN:
        return "The network is open."
    hosts = _listed("Reachable hosts", (entry.text for entry in network.allowed))
    if network.mode is NetworkMode.OFF:
        return f"{hosts} No others." if hosts else "The network is off."
    return hosts or "No host is allowed yet."


def _listed(label: str, entries: Iterable[str]) -> str:
    unique = list(dict.fromkeys(entries))
    shown = ", ".join(f"`{visible(shortened(entry, 200))}`" for entry in unique[:_MOST_ENTRIES])
    rest = f" and {len(unique) - _MOST_ENTRIES} more" if len(unique) > _MOST_ENTRIES else ""
    return f"{label}: {shown}{rest}." if unique else ""
