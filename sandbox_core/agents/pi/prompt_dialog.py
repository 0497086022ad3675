"""A prompt in pi's own window. The first answer wins, here or in a panel."""

from ...errors import PromptClosedError, SandgateError, UsageError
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
    if keyboard:
        prompt = prompt.model_copy(update={"target": prompts.short_target(prompt, context.locations.home)})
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
        case ["explain", rule]:
            context.ask(PausePrompt(prompt=prompt.id, paused=True))
            field, hint = InputField(("explained", rule)), "Enter refuses and sends it · Esc back"
            return Screen(
                "What should the agent do instead?",
                _request(prompt),
                field=field,
                back=("show", rule),
                hint=hint,
            )
        case ["explained", rule, message]:
            return _answer(context, prompt, rule, keyboard, {"answer": Answer.ABORT, "message": message})
        case ["choose", "never", rule]:
            return _denial(context, prompt, rule)
        case ["deny", scope, rule]:
            fields = {"answer": Answer.NEVER, "rule": prompt.rule_to_deny(rule), "scope": scope}
            return _answer(context, prompt, rule, keyboard, fields)
        case ["choose", "project" | "global" as scope, rule]:
            return _confirmation(context, prompt, scope, rule)
        case ["choose" | "save", answer, rule]:
            fields = {"answer": answer, "rule": rule}
            return _answer(context, prompt, rule, keyboard, fields)
    raise UsageError("That is not a step of a prompt.")


def _answer(context: PiContext, prompt: Prompt, rule: str, keyboard: bool, fields: dict[str, str]) -> Screen:
    try:
        context.ask(GiveAnswer.from_wire({"prompt": prompt.id, **{k: v for k, v in fields.items() if v}}))
    except PromptClosedError:
        pass  # It was answered in the panel.
    except SandgateError as error:
        return _question(prompt, rule, keyboard, warning=error.message, guarded=True)
    return Screen()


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
    if prompt.watched:
        pinned.append(Text("Waiting for you. Answer here or in the panel.", "muted"))
    if warning:
        pinned += paragraph(warning, "warning")
    choices = [MenuChoice(answer_label(answer), ("choose", answer, rule)) for answer in prompt.offered]
    choices.append(MenuChoice("Message  refuse, and say what to do instead", ("explain", rule)))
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


def _denial(context: PiContext, prompt: Prompt, rule: str) -> Screen:
    files = {Answer.PROJECT: prompt.project_file, Answer.GLOBAL: prompt.global_file}
    choices = [MenuChoice(f"Save in {context.short(file)}", ("deny", it, rule)) for it, file in files.items()]
    return Screen(
        "Save this deny rule?",
        [Text(f"Never {prompt.action}: {prompt.rule_to_deny(rule)}")],
        choices=[*choices, MenuChoice("Go back", ("show", rule))],
        back=("show", rule),
    )
