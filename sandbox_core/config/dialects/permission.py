"""pi-permission's `permissions.json`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from ...policy.types import Approval
from ..jsonc.parser import Document
from ..schema.declaration import Key
from ..schema.fields import AnyLevel, LiteralPath, Positive, Prefix, Section, Text, Texts
from ..schema.layers import ALLOW_WRITE
from ..schema.sections import Reviewer
from ..schema.validation import validate


class _ApprovedPrefix(Section):
    rule: Prefix
    # The file that holds the rule decides how far it reaches.
    scope: str = ""


def _as_record(value: Any) -> Any:
    return value if isinstance(value, dict) else {"rule": value}


def _none_if_empty(value: Any) -> Any:
    return value or None


class _PermissionFile(Section):
    model_config = ConfigDict(alias_generator=None)

    sandbox_mode: AnyLevel | None = None
    approval_policy: Approval | None = None
    approvals_reviewer: Reviewer | None = None
    auto_review_model: Annotated[Text | None, BeforeValidator(_none_if_empty)] = None
    auto_review_timeout_ms: Positive | None = None
    add_dir: Texts | None = None
    network_access: bool | None = None
    allow_tmp_write: bool | None = None
    status_line: bool | None = None
    bubblewrap_command: Text | None = None
    audit_log: LiteralPath | None = None
    approved_prefixes: list[Annotated[_ApprovedPrefix, BeforeValidator(_as_record)]] | None = None


_RENAMED: dict[str, Key] = {
    "sandbox_mode": ("level",),
    "approval_policy": ("approvalPolicy",),
    "approvals_reviewer": ("review", "reviewer"),
    "auto_review_model": ("review", "model"),
    "allow_tmp_write": ("allowSystemTemp",),
    "status_line": ("statusLine",),
    "bubblewrap_command": ("bubblewrapCommand",),
    "audit_log": ("auditLog",),
}


def read(document: Document) -> tuple[dict[Key, Any], list[str]]:
    data, warnings = validate(document, _PermissionFile)
    values = {key: data[name] for name, key in _RENAMED.items() if data.get(name) is not None}
    if "auto_review_timeout_ms" in data:
        values["review", "timeoutSeconds"] = data["auto_review_timeout_ms"] / 1000
    if "network_access" in data:
        values["network", "mode"] = "open" if data["network_access"] else "off"
    if data.get("add_dir"):
        # There, these folders come on top of the project.
        values[ALLOW_WRITE] = [".", *data["add_dir"]]
    if data.get("approved_prefixes"):
        values["approvedPrefixes",] = [prefix["rule"] for prefix in data["approved_prefixes"]]
        warnings.append(
            f"{document.path}: approved_prefixes approves commands inside the sandbox only. "
            "To let one run outside it, add it to escalatedPrefixes in sandbox.json."
        )
    return values, warnings
