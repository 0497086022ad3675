"""What `sandbox.json` can say. The other tools' files are translated into this shape.

Each setting is declared once, here or in `sections.py`. After a change, run `python -m scripts.settings`.
"""

from enum import StrEnum

from ...backends.registry import CONTAINER, KINDS
from ...host.survey import PRESETS
from ...policy.settings import AUTO, BackendSettings
from ...policy.types import Approval, Level, Outcome
from ..flag_table import LEVELS
from . import fields
from .declaration import Key, Kind, Setting, SettingFlag, describe, section, setting
from .fields import LiteralPath, Prefixes, Section, Text, Texts
from .sections import (
    ALLOWED_TOOLS,
    UNKNOWN_TOOLS,
    Changes,
    CommandLimits,
    Container,
    Credentials,
    Filesystem,
    NamedSandbox,
    Narrowing,
    Network,
    Review,
    Tool,
)
from .trust_rules import (
    Allows,
    Capabilities,
    Narrows,
    NoAccess,
    Ordered,
    PartlyOrdered,
    Waits,
    off_is_safer,
    on_is_safer,
)

BackendName = StrEnum("BackendName", [kind.name for kind in (AUTO, *KINDS)])  # type: ignore[misc]


class SandboxFile(Section):
    """Sandgate's config file, sandbox.json."""

    enabled: bool = setting(
        True,
        "Sandbox",
        "Whether the sandbox is on when a session starts.",
        on_is_safer("switches the sandbox off"),
    )
    level: fields.AnyLevel = setting(
        Level.WRITE,
        "Level",
        "r reads, w also writes, and yolo has no sandbox.",
        Ordered(*Level, effect="switches the sandbox off"),
        SettingFlag("--sandbox", "How much the agent may do", "LEVEL", choices=LEVELS),
    )
    approval_policy: Approval = setting(
        Approval.ON_REQUEST,
        "When to ask",
        "untrusted also asks before commands, on-failure offers a rerun outside, and never denies instead.",
        # `never` denies what would ask, but runs the commands that `untrusted` asks about.
        PartlyOrdered(
            {"on-failure": ("on-request", "untrusted", "never"), "on-request": ("untrusted", "never")}
        ),
        SettingFlag("--ask-for-approval", "When to ask", "POLICY"),
        more="Neither `never` nor `untrusted` is stricter than the other; see [approvals](approvals.md).",
    )
    permission_prompt_timeout_seconds: fields.Number = setting(
        600,
        "Prompt timeout",
        "Seconds until an unanswered prompt is refused. 0 waits for ever.",
        NoAccess(),
        unit="seconds",
    )
    sandbox_user_shell: bool = setting(
        True,
        "Sandbox ! commands",
        "Also confine commands that you type in pi.",
        on_is_safer("runs your ! commands outside the sandbox"),
        more="These start with `!` or `!!`.",
    )
    allow_system_temp: bool = setting(
        False,
        "System temp folders",
        "Allow /tmp and TMPDIR, which others share.",
        off_is_safer(),
        more="See [temp folders](#temp-folders).",
    )
    status_line: bool = setting(True, "Footer in pi", "Show the sandbox's state in pi's footer.", NoAccess())
    filesystem: Filesystem = section(Filesystem, "Files", "What may be read and written.")
    network: Network = section(Network, "Network", "Which hosts and sockets may be reached.")
    unknown_tools: Outcome = setting(Outcome.ASK, *UNKNOWN_TOOLS, Ordered("deny", "ask", "allow"))
    allowed_tools: Texts = setting([], *ALLOWED_TOOLS, Allows("Run the tool {}"), format="tool")
    tools: dict[Text, Tool] = setting(
        {},
        "Declared tools",
        "The capabilities of tools, by name.",
        Capabilities(),
        more='As in `{"search": {"capabilities": ["network.connect"]}}`.',
    )
    approved_prefixes: Prefixes = setting(
        [],
        "Approved commands",
        "Commands that start so run in the sandbox without asking.",
        Allows("Run commands that start with {} without asking"),
        format="command",
        more='As in `"cargo test"`.',
    )
    escalated_prefixes: Prefixes = setting(
        [],
        "Approved outside",
        "Commands that start so may leave the sandbox without asking.",
        Allows("Run commands that start with {} outside the sandbox"),
        format="command",
    )
    denied_prefixes: Prefixes = setting(
        [],
        "Denied commands",
        "Commands that start so are refused, under every approval policy.",
        Narrows(),
        format="command",
        more='As in `"git push --force"`. See [how they match](approvals.md#risky-commands).',
    )
    ask_prefixes: Prefixes = setting(
        [],
        "Commands that ask",
        "Commands that start so ask each time, whatever else approves them.",
        Narrows(),
        format="command",
        more='As in `"terraform apply"`.',
    )
    pass_env: fields.Variables = setting(
        [],
        "Passed variables",
        "Variables that commands get although they look like credentials.",
        Allows("Pass the variable {} to commands"),
        more="`*` is a wildcard.",
    )
    allowed_credentials: fields.CredentialRules = setting(
        [],
        "Allowed credentials",
        "Logins and keys that are used for commands without asking.",
        Allows("Use the credential {} for commands"),
        format="credential",
        more='As in `"git:example.com"`.',
    )
    allowed_pushes: fields.PushRules = setting(
        [],
        "Allowed pushes",
        "Repositories and branches that git may push to without asking.",
        Allows("Let commands push to {}"),
        format="push",
        more='As in `"example.com/team/app topic/*"`.',
    )
    credentials: Credentials = section(Credentials, "Credentials", "What commands must not get.")
    presets: dict[Text, bool] = setting(
        {},
        "Presets",
        "Built-in read access for the shell. Each is on unless set to false.",
        off_is_safer(),
        keys=dict(PRESETS),
        more='As in `{"node": false}`; see [presets](#presets).',
    )
    review: Review = section(Review, "Automatic review", "A model that sees requests before you do.")
    limits: CommandLimits = section(CommandLimits, "Limits", "What one command may use, outside a container.")
    changes: Changes = section(Changes, "Changes", "What is kept so that a command can be undone.")
    backend: BackendName = setting(
        BackendName(AUTO.name),
        "Backend",
        "auto takes the strongest that works here.",
        Waits(),
        SettingFlag("--backend", "What enforces the policy", "NAME"),
        more="See [backends](backends.md).",
    )
    bubblewrap_command: Text = setting(
        BackendSettings.bubblewrap_command,
        "bubblewrap program",
        "Its name or its full path.",
        Waits("runs that program outside the sandbox"),
        more="The bubblewrap backend runs it.",
    )
    container: Container = section(Container, "Container", f"Settings of the {CONTAINER.name} backend.")
    audit_log: LiteralPath | None = setting(
        None,
        "Audit log",
        "Where decisions are logged. Unset uses your state folder.",
        Waits("appends to that file"),
        format="path",
        more="That is `~/.local/state/sandgate`.",
    )
    default_sandbox: Text | None = setting(
        None, "Default sandbox", "The named sandbox to use without --playpen.", Waits()
    )
    sandboxes: dict[Text, NamedSandbox] = setting(
        {},
        "Named sandboxes",
        "Sets of projects, which replace the current folder.",
        Waits(),
        scope="global",
        misplaced="A project's file cannot define sandboxes. Move them to the global sandbox.json.",
        more="See [named sandboxes](#named-sandboxes).",
    )
    by_sandbox: dict[Text, Narrowing] = setting(
        {},
        "Limits in named sandboxes",
        "How this project narrows each sandbox that holds it.",
        Narrows(),
        scope="project",
        misplaced="bySandbox belongs in a project's file. Here, set these keys on the project in sandboxes.",
    )


ROOT = describe(SandboxFile, "")
SETTINGS: dict[Key, Setting] = dict(ROOT.leaves())
# A list means the same wherever it stands, as in a named sandbox, so these go by the last name of a key.
LIST_FORMATS = {key[-1]: each.hints.get("format") for key, each in SETTINGS.items() if each.kind is Kind.LIST}


def setting_at(key: Key) -> Setting:
    """The setting that a layer's key belongs to. A map has a key for each member."""
    return SETTINGS.get(key) or SETTINGS[key[:-1]]
