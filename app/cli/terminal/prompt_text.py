"""What a prompt says on a terminal. What is being approved comes last, next to the choices."""

from sandbox_core.policy.text import shortened
from sandbox_core.policy.types import Action, Answer
from sandbox_core.protocol.replies import Prompt

from ...text import from_home, visible, wrapped
from ..output import Output

_QUESTIONS = {
    Action.READ: "Allow reading this?",
    Action.WRITE: "Allow writing this?",
    Action.CONNECT: "Allow this connection?",
    Action.TOOL: "Allow this tool?",
    Action.COMMAND: "Run this command?",
}
_CHOICES = {
    Answer.ABORT: "keep it blocked",
    Answer.ONCE: "allow it this time",
    Answer.SESSION: "allow the rule until the session ends",
    Answer.PROJECT: "save the rule for this project",
    Answer.GLOBAL: "save the rule for every project",
}
_TALL = 12


def describe(output: Output, prompt: Prompt, waiting: int, home: str) -> None:
    def field(label: str, text: str, style: str = "") -> None:
        output.field(f"  {label:<9}", text, style)

    question = "Run this outside the sandbox?" if prompt.escalated else _QUESTIONS[prompt.action]
    count = f"  1 of {waiting}" if waiting > 1 else ""
    output.line(("Sandgate: ", "bold yellow"), (question, "bold"), (count, "dim"))
    if prompt.action is not Action.COMMAND:
        asker = f"{prompt.program}, in: " if prompt.program else ""
        field("asker", visible(asker + shortened(prompt.command, 300)))
    field("why", visible(prompt.reason))
    if prompt.detail:
        field("detail", shortened(prompt.detail, 2000))
    if review := prompt.review:
        rating = f"Risk {review.risk}, complexity {review.complexity}. " if review.risk else ""
        field("review", visible(rating + review.reason), "yellow")
    if prompt.rerun:
        field(
            "note",
            "The command has failed once. It will run again, and its side effects will repeat.",
            "yellow",
        )
    # A line feed starts another command, so it must not look like a wrapped line.
    target = visible(from_home(prompt.target, home) if prompt.action is not Action.COMMAND else prompt.target)
    target = target.replace("‹LF›", "‹LF›\n")
    field(prompt.action.value, target, "bold")
    if (rows := len(wrapped(visible(target, multiline=True), max(output.columns - 11, 20)))) > _TALL:
        field("note", f"That is {rows} lines long. Scroll up, and read it all.", "yellow")
    if prompt.rule:
        field("rule", visible(prompt.rule), "cyan")
    output.line()
    for answer in prompt.answers:
        output.field(f"  {answer.value[0]}  {answer.value:<9}", _CHOICES[answer], "dim", label_style="bold")
    hints = ["Type a letter, then Enter."]
    hints += ["Tab edits the rule; Up widens it and Down narrows it."] if prompt.rule else []
    hints += [f"Refused after {_duration(prompt.remaining)}."] if prompt.remaining else []
    output.field("  ", " ".join(hints), "dim")


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"
