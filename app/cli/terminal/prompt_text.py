"""What a prompt says on a terminal. What is being approved comes last, next to the choices."""

from sandbox_core.policy.text import shortened, visible
from sandbox_core.policy.types import Action
from sandbox_core.protocol.replies import Prompt
from sandbox_core.wording import prompts

from ...text import from_home, wrapped
from ..output import Output

_TALL = 12
_LONGEST_DETAIL = 2000


def describe(output: Output, prompt: Prompt, waiting: int, home: str) -> None:
    def field(label: str, text: str, style: str = "") -> None:
        output.field(f"  {label:<9}", text, style)

    count = f"  1 of {waiting}" if waiting > 1 else ""
    output.line(("Sandgate: ", "bold yellow"), (prompts.question(prompt), "bold"), (count, "dim"))
    if prompt.action is not Action.COMMAND:
        asker = f"{prompt.program}, in: " if prompt.program else ""
        field("asker", visible(asker + shortened(prompt.command, 300)))
    field("why", visible(prompts.toolchain_note(prompt) if prompt.opens else prompt.reason))
    if prompt.detail:
        field("detail", shortened(prompt.detail, _LONGEST_DETAIL))
        if (cut := len(prompt.detail) - _LONGEST_DETAIL) > 0:
            field(
                "note", f"About {cut:,} more characters are not shown. The panel shows them all.", "bold red"
            )
    if review := prompt.review:
        field("review", visible(prompts.verdict(review)), "yellow")
    for caution in prompts.cautions(prompt):
        field("note", caution.text, "bold red" if caution.grave else "yellow")
    # A line feed starts another command, so it must not look like a wrapped line.
    target = visible(from_home(prompt.target, home) if prompt.action is not Action.COMMAND else prompt.target)
    target = target.replace("‹LF›", "‹LF›\n")
    verb = "use" if prompt.action is Action.CREDENTIAL else prompt.action.value
    field("first" if prompt.opens else verb, target, "" if prompt.opens else "bold")
    if (rows := len(wrapped(visible(target, multiline=True), max(output.columns - 11, 20)))) > _TALL:
        field("note", f"That is {rows} lines long. Scroll up, and read it all.", "yellow")
    for label, rule in prompts.opened(prompt):
        field(label.lower(), visible(rule), "cyan")
    if prompt.rule and not prompt.opens:
        field("rule", visible(prompt.rule), "cyan")
    output.line()
    for answer in prompt.answers:
        meaning = prompts.meaning(answer, "this command")
        output.field(f"  {answer.value[0]}  {answer.value:<9}", meaning, "dim", label_style="bold")
    hints = ["Type a letter, then Enter."]
    hints += ["Tab edits the rule; Up widens it and Down narrows it."] if prompt.rule else []
    hints += [f"Refused after {_duration(prompt.remaining)}."] if prompt.remaining else []
    output.field("  ", " ".join(hints), "dim")


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"
