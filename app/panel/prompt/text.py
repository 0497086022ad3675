"""What a prompt says."""

from textual.content import Content

from sandbox_core.policy.text import visible
from sandbox_core.policy.types import Action, Answer, Scope
from sandbox_core.protocol.replies import Prompt
from sandbox_core.wording import prompts

from ...text import from_home
from ..kit.choices import Choice
from ..kit.sheet import GAP, Row, bullet, fact, quoted
from ..kit.text import DIVIDER, LONG_RULE, clip, dim, duration, label, safe, safe_lines
from ..state.context import Context
from .queue import OpenPrompt

COLUMN = 6
REFUSALS = (Answer.ABORT, Answer.NEVER)
KEYS = [
    ("↑↓", "Move the caret, as does an answer's letter"),
    ("enter", "Answer. What is saved in a file takes two"),
    ("esc", "Abort"),
    ("m", "Abort, with a line for the agent"),
    ("tab", "Edit the rule; ↑ widens it, ↓ narrows it"),
    ("c", "Take the rule that covers several requests"),
    ("←→", "Step through the queue"),
    ("x", "Refuse all that this command asks"),
    ("l", "Later; p brings it back"),
    ("pgdn", "Scroll a long command or diff"),
]
_DIFF_COLOURS = {"+": "$success", "-": "$error", "@": "$secondary"}
_RISK_COLOURS = {"low": "$success", "medium": "$warning"}


def title_line(prompt: Prompt, position: str, width: int, project: str = "") -> Content:
    title = prompts.title(prompt)
    position = f"{visible(project)} · {position}" if project else position
    if len(title) + len(position) + 5 > width:
        return safe(title, "bold")
    line = "─" * max(1, width - len(title) - len(position) - 4)
    return Content.assemble(safe(title, "bold"), f" {line} {position}")


def _sentences(prompt: Prompt) -> tuple[str, str]:
    """The reason's first, and the rest."""
    first, stop, rest = prompt.reason.partition(". ")
    return first + stop.strip(), rest


def _lists_refs(prompt: Prompt) -> bool:
    """They then stand in the first row, and say all that the target and the reason do."""
    return prompt.action is Action.PUSH and bool(prompt.detail)


def _target_row(prompt: Prompt, home: str) -> Row:
    if prompt.action is Action.COMMAND:
        target = safe_lines(prompt.target, "bold")
    elif prompt.opens:
        # In the first row, which must be read to its end before an answer counts.
        rows = (dim(f"{name:<9}") + safe(rule, "bold") for name, rule in prompts.opened(prompt))
        target = Content("\n").join(rows)
    elif prompt.action is Action.CREDENTIAL:
        # People know a key by its name and its use, and not by its fingerprint.
        target = Content("\n").join((safe(_sentences(prompt)[0], "bold"), dim(prompt.target)))
    elif _lists_refs(prompt):
        target = Content("\n").join((safe(prompt.target.split()[0], "bold"), safe_lines(prompt.detail or "")))
    else:
        target = safe(from_home(prompt.target, home), "bold")
    return quoted(target, "$error" if prompts.is_grave(prompt) else "$primary")


def body(waiting: OpenPrompt, context: Context, cramped: bool) -> list[Row]:
    prompt = waiting.prompt
    rows = [_target_row(prompt, context.locations.home), GAP]
    if review := prompt.review:
        verdict = dim("Reviewer ")
        if review.risk:
            verdict += label(f"{review.risk} risk", _RISK_COLOURS.get(review.risk, "$error"))
        else:
            verdict += label("no verdict", "$warning")
        if review.complexity:
            verdict += dim(f" {review.complexity} complexity")
        rows += [Row(verdict), quoted(safe_lines(review.reason)), GAP]
    program, command = prompt.program, prompt.command
    if command.partition(" ")[2] == prompt.target:
        # A file tool's command is just its name and the target.
        program, command = program or command.partition(" ")[0], command if program else ""
    if askers := [safe(name, "$secondary") for name in (program, prompt.client) if name]:
        rows.append(fact("By", dim(" for ").join(askers), COLUMN))
    if context.projects.serves_all:
        project = from_home(waiting.channel.locations.project, context.locations.home)
        rows.append(fact("From", safe(project, "bold $secondary"), COLUMN))
    if command and command != prompt.target:
        rows.append(fact("In", safe(command), COLUMN))
    if prompt.opens:
        rows.append(fact("For", safe(from_home(prompt.target, context.locations.home)), COLUMN))
        rows.append(fact("Note", prompts.toolchain_note(prompt), COLUMN))
    elif prompt.action is Action.CREDENTIAL:
        rows += [fact("Note", waiting.short(note), COLUMN) for note in _sentences(prompt)[1:] if note]
    elif prompt.reason and not _lists_refs(prompt):
        rows.append(fact("Why", waiting.short(prompt.reason), COLUMN))
    is_shown = prompt.action is Action.CREDENTIAL and waiting.rule == prompt.target
    if safe(waiting.rule).cell_length > LONG_RULE and not is_shown:
        # The rule editor cuts it short, and here it can be scrolled.
        rows.append(fact("Rule", waiting.rule, COLUMN))
    if prompt.detail and not _lists_refs(prompt):
        rows += [GAP, Row(dim(prompts.detail_name(prompt)))]
        rows += _diff(prompt.detail) if prompt.action is Action.WRITE else [quoted(safe_lines(prompt.detail))]
    crowded = prompt.detail or prompt.review or context.prompt_count > 1 or context.app.size.height < 20
    return [row for row in rows if row is not GAP] if cramped and crowded else rows


def _diff(text: str) -> list[Row]:
    lines, rows = text.removesuffix("\n").split("\n"), []
    if len(lines) > 2 and lines[0].startswith("--- ") and lines[1].startswith("+++ "):
        old, new, *lines = lines
        # The header's paths repeat the target, but it may also say that the old content is hidden.
        note = "a new file" if old == "--- /dev/null" else old[4:].removeprefix(new[4:]).strip(" ()")
        rows += [quoted(safe(note, "$warning"), "$warning")] if note else []
    for line in lines:
        colour = _DIFF_COLOURS.get(line[:1], "dim")
        sign, rest = (line[0], line[1:]) if line[:1] in ("+", "-", " ") else (" ", line)
        rows.append(Row(safe_lines(rest, colour), safe(f"▎{sign} ", colour), fenced=True))
    return rows


def cautions(prompt: Prompt) -> list[Row]:
    return [
        bullet("!", safe(caution.text, "bold $error"), "bold $error")
        if caution.grave
        else bullet("!", safe(caution.text, "$warning"), "bold $warning")
        for caution in prompts.cautions(prompt)
    ]


def choices(waiting: OpenPrompt) -> list[Choice]:
    prompt = waiting.prompt
    notes = {
        Answer.PROJECT: waiting.short(prompt.project_file),
        Answer.GLOBAL: waiting.short(prompt.global_file),
    }
    if prompt.action is not Action.COMMAND and not prompt.detail:
        notes[Answer.ONCE] = "for this command only"
    return [
        Choice(
            answer,
            answer.title(),
            notes.get(answer) or prompts.meaning(answer),
            answer[0],
            "$error" if answer in REFUSALS else "$success",
        )
        for answer in dict.fromkeys((Answer.ABORT, *prompt.offered))
    ]


def confirmation(waiting: OpenPrompt, answer: Answer, scope: Scope) -> Row:
    prompt = waiting.prompt
    file = safe(waiting.short(prompt.project_file if scope is Scope.PROJECT else prompt.global_file), "bold")
    again = safe("Enter again", "bold $warning")
    if answer is not Answer.NEVER:
        return Row(again + " saves to " + file)
    rule = clip(safe(prompt.rule_to_deny(waiting.rule), "bold $error"), LONG_RULE, keep_end=True)
    return Row(again + " denies " + rule + " in " + file)


def help_rows() -> list[Row]:
    return [Row(safe(does), safe(f"{key:<6}", "bold $primary")) for key, does in KEYS]


def countdown(waiting: OpenPrompt, width: int) -> Content:
    remaining = waiting.remaining()
    if remaining is None:
        return dim("Waits until you answer.")
    words = (
        f" paused at {duration(remaining)}" if waiting.prompt.paused else f" aborts in {duration(remaining)}"
    )
    length = max(0, width - len(words))
    filled = min(length, round(length * remaining / max(waiting.allowed, 0.001)))
    colour = "dim" if waiting.prompt.paused else "$error" if remaining < 15 else "$primary"
    return Content.assemble(safe("━" * filled, colour), safe("─" * (length - filled), DIVIDER), dim(words))
