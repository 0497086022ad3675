"""What a prompt says."""

from collections.abc import Callable

from textual.content import Content

from sandbox_core.policy.types import Action, Answer, Ground
from sandbox_core.protocol.replies import Prompt

from ...text import from_home
from ..kit.choices import Choice
from ..kit.sheet import GAP, Row, bullet, fact, quoted
from ..kit.text import RULED, dim, duration, label, safe, safe_lines
from ..state.context import Context
from .queue import OpenPrompt
from .rule_editor import COLUMN, LONG_RULE

_TITLES = {
    Action.READ: "Read",
    Action.WRITE: "Write",
    Action.CONNECT: "Connect",
    Action.TOOL: "Use a tool",
    Action.COMMAND: "Run a command",
}
_DETAIL_NAMES = {Action.WRITE: "Changes", Action.TOOL: "Arguments", Action.COMMAND: "The agent says"}
_DIFF_COLOURS = {"+": "$success", "-": "$error", "@": "$secondary"}
_RISK_COLOURS = {"low": "$success", "medium": "$warning"}


def title(prompt: Prompt) -> str:
    if prompt.escalated:
        return "Run outside the sandbox"
    suffix = {Ground.SECRET: " a secret", Ground.PROTECTED: " a protected path"}.get(prompt.ground, "")
    return _TITLES[prompt.action] + suffix


def is_grave(prompt: Prompt) -> bool:
    return prompt.escalated or prompt.ground in (Ground.SECRET, Ground.PROTECTED)


def target_row(prompt: Prompt, home: str) -> Row:
    if prompt.action is Action.COMMAND:
        target = safe_lines(prompt.target, "bold")
    else:
        target = safe(from_home(prompt.target, home), "bold")
    return quoted(target, "$error" if is_grave(prompt) else "$primary")


def body(waiting: OpenPrompt, context: Context, cramped: bool) -> list[Row]:
    prompt = waiting.prompt
    rows = [target_row(prompt, context.locations.home), GAP]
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
    if command and command != prompt.target:
        rows.append(fact("In", safe(command), COLUMN))
    if prompt.reason:
        rows.append(fact("Why", context.short(prompt.reason), COLUMN))
    if safe(waiting.rule).cell_length > LONG_RULE:
        rows.append(fact("Rule", waiting.rule, COLUMN))
    if prompt.detail:
        rows += [GAP, Row(dim(_DETAIL_NAMES.get(prompt.action, "Detail")))]
        rows += diff(prompt.detail) if prompt.action is Action.WRITE else [quoted(safe_lines(prompt.detail))]
    return [row for row in rows if row is not GAP] if cramped and (prompt.detail or prompt.review) else rows


def diff(text: str) -> list[Row]:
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
    rows = []
    if prompt.escalated:
        text = "It runs outside the sandbox, with all your files, keys and network."
        rows.append(bullet("!", safe(text, "bold $error"), "bold $error"))
    if prompt.rerun:
        text = "It already ran. A grant reruns it, so its side effects repeat."
        rows.append(bullet("!", safe(text, "$warning"), "bold $warning"))
    return rows


def choices(prompt: Prompt, short: Callable[[str], str]) -> list[Choice]:
    notes = {
        Answer.ABORT: "keep it blocked",
        Answer.ONCE: "just this time",
        Answer.SESSION: "until the agent exits",
        Answer.PROJECT: short(prompt.project_file),
        Answer.GLOBAL: short(prompt.global_file),
    }
    return [
        Choice(answer, answer.title(), note, answer[0], "$error" if answer is Answer.ABORT else "$success")
        for answer, note in notes.items()
        if answer is Answer.ABORT or answer in prompt.answers
    ]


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
    return Content.assemble(safe("━" * filled, colour), safe("─" * (length - filled), RULED), dim(words))
