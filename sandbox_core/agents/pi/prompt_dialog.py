"""A prompt in pi's own window, for when no panel is open."""

from ...errors import SandgateError, UsageError
from ...policy.types import Action, Answer
from ...protocol.replies import Prompt
from ...protocol.requests import GiveAnswer, PausePrompt, PreviewRule
from ...wording import prompts
from ...wording.decisions import placed
from .context import PiContext
from .screens import InputField, MenuChoice, Screen, Text, Tone, Words, paragraph

_DIFF_TONES: dict[str, Tone] = {"+": "toolDiffAdded", "-": "toolDiffRemoved"}


def converse(context: PiContext, prompt: Prompt, words: Words, keyboard: bool) -> Screen:
    """`keyboard` is false for an RPC client, which has no Tab key and gets a choice in its place."""
    match words:
        case []:
            return _question(prompt, prompt.rule, keyboard, guarded=True)
        case ["show", rule]:
            context.ask(PausePrompt(prompt=prompt.id, paused=False))
            return _question(prompt, rule, keyboard)
        case ["edit", rule]:
            context.ask(PausePrompt(prompt=prompt.id, paused=True))
            return _editor(prompt, rule, rule)
        case ["edited", rule, typed]:
            preview = context.ask(PreviewRule(prompt=prompt.id, rule=typed))
            if not preview.covers:
                return _editor(
                    prompt, rule, typed, preview.message or "That rule does not cover the request."
                )
            context.ask(PausePrompt(prompt=prompt.id, paused=False))
            return _question(prompt, typed, keyboard, warning=preview.message)
        case ["choose", "project" | "global" as scope, rule]:
            return _confirmation(context, prompt, scope, rule)
        case ["choose" | "save", answer, rule]:
            try:
                context.ask(
                    GiveAnswer.from_wire({"prompt": prompt.id, "answer": answer, "rule": rule or None})
                )
            except SandgateError as error:
                if answer == Answer.ABORT:
                    return Screen()
                return _question(prompt, rule, keyboard, warning=error.message, guarded=True)
            return Screen()
    raise UsageError("That is not a step of a prompt.")


def answer_label(answer: Answer) -> str:
    return f"{answer.title():<9}{prompts.meaning(answer, 'pi')}"


def _question(
    prompt: Prompt, rule: str, keyboard: bool, *, warning: str | None = None, guarded: bool = False
) -> Screen:
    pinned = [Text(caution.text, "warning") for caution in prompts.cautions(prompt)]
    if prompt.opens and rule == prompt.rule:
        pinned += [Text(f"{label:<10}{opened}", "accent") for label, opened in prompts.opened(prompt)]
    elif rule:
        pinned.append(Text(f"Rule  {rule}", "accent"))
    if warning:
        pinned += paragraph(warning, "warning")
    choices = [MenuChoice(answer_label(answer), ("choose", answer, rule)) for answer in prompt.answers]
    edit = ("edit", rule) if Answer.SESSION in prompt.answers else None
    if edit and not keyboard:
        choices.append(MenuChoice("Edit the rule", edit))
    return Screen(
        prompts.question(prompt),
        _request(prompt),
        pinned,
        choices,
        back=("choose", Answer.ABORT, ""),
        tab=edit,
        hint="↑↓ choose · Enter select" + (" · Tab edit the rule" if edit else "") + " · Esc abort",
        guarded=guarded,
    )


def _request(prompt: Prompt) -> list[Text]:
    # A line break in a path must not pass for a line of this dialog, so only a command keeps its own.
    is_command = prompt.action is Action.COMMAND
    lines = paragraph(prompt.target, indent="│ ") if is_command else [Text(f"│ {prompt.target}")]
    if prompt.command and not is_command:
        program = f"{prompt.program}, in " if prompt.program else ""
        lines.append(Text(f"From  {program}{prompt.command}", "muted"))
    lines.append(Text(f"Why   {prompts.toolchain_note(prompt) if prompt.opens else prompt.reason}", "muted"))
    if review := prompt.review:
        lines.append(Text(f"Review  {prompts.verdict(review)}", "warning"))
    if prompt.detail and is_command:
        lines.append(Text(f"Note  {prompts.detail_name(prompt)}: {prompt.detail}", "muted"))
    elif prompt.detail:
        tones = _DIFF_TONES if prompt.action is Action.WRITE else {}
        details = prompt.detail.expandtabs(4).split("\n")
        lines += [Text(f"│ {line}", tones.get(line[:1], "muted")) for line in details]
    return lines


def _editor(prompt: Prompt, accepted: str, typed: str, problem: str | None = None) -> Screen:
    return Screen(
        "Edit the rule",
        _request(prompt),
        [Text(problem, "error")] if problem else [],
        field=InputField(("edited", accepted), typed, steps=prompt.steps),
        back=("show", accepted),
        hint="↑ wider · ↓ narrower · Enter accept · Esc back",
    )


def _confirmation(context: PiContext, prompt: Prompt, scope: str, rule: str) -> Screen:
    file = prompt.project_file if scope == Answer.PROJECT else prompt.global_file
    saved = [(item.action, item.rule) for item in prompt.opens if rule == prompt.rule] or [
        (prompt.action, rule)
    ]
    return Screen(
        "Save these rules?" if len(saved) > 1 else "Save this rule?",
        [
            *(Text(f"Allow {placed(action, prompt.escalated)}: {text}") for action, text in saved),
            Text(f"In {context.short(file)}", "muted"),
        ],
        choices=[MenuChoice("Save", ("save", scope, rule)), MenuChoice("Go back", ("show", rule))],
        back=("show", rule),
    )
