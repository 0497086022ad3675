"""What a prompt says, wherever it is shown."""

from dataclasses import dataclass

from ..policy.network_sockets import socket_danger
from ..policy.patterns import as_entry
from ..policy.text import shortened, visible
from ..policy.types import Action, Answer, Ground
from ..protocol.replies import Prompt, ReviewInfo

# A title, and the same as a question.
_ASKS = {
    Action.READ: ("Read", "Allow reading this?"),
    Action.WRITE: ("Write", "Allow writing this?"),
    Action.CONNECT: ("Connect", "Allow this connection?"),
    Action.TOOL: ("Use a tool", "Run this tool? It runs outside the sandbox."),
    Action.COMMAND: ("Run a command", "Run this command in the sandbox?"),
    Action.CREDENTIAL: ("Use a credential", "Use this credential? The command never sees it."),
    Action.PUSH: ("Push", "Allow this push?"),
}
_ESCALATED = ("Run outside the sandbox", "Run this command OUTSIDE the sandbox?")
_GRAVE = {Ground.SECRET: " a secret", Ground.PROTECTED: " a protected path"}
_DETAIL_NAMES = {
    Action.WRITE: "Changes",
    Action.TOOL: "Arguments",
    Action.COMMAND: "The agent says",
    Action.PUSH: "Refs",
}
# In the order in which they are listed.
_OPENED = {Action.CONNECT: "Registry", Action.WRITE: "Cache", Action.READ: "Reads"}
ONLY_THIS_RULE = "Only this rule is granted, and not the rest of the list."


@dataclass(frozen=True)
class Caution:
    text: str
    grave: bool


def title(prompt: Prompt) -> str:
    if prompt.toolchain:
        return f"Use {prompt.toolchain}"
    if prompt.action in (Action.CREDENTIAL, Action.PUSH):
        return _ASKS[prompt.action][0]
    return _ESCALATED[0] if prompt.escalated else _ASKS[prompt.action][0] + _GRAVE.get(prompt.ground, "")


def short_target(prompt: Prompt, home: str) -> str:
    is_path = prompt.action in (Action.READ, Action.WRITE)
    return as_entry(prompt.target, project="/", home=home) if is_path else prompt.target


def summary(prompt: Prompt, home: str) -> str:
    """One line that is safe to show anywhere, such as in a desktop notification."""
    return visible(f"{title(prompt)}: {shortened(short_target(prompt, home), 120)}")


def waiting_line(prompt: Prompt) -> str:
    """The user reads it in the agent's pane, and the model may too."""
    return f"Waiting for an answer in Sandgate's panel. {prompt.summary}"


def question(prompt: Prompt) -> str:
    if prompt.toolchain:
        return f"Let {prompt.toolchain} use {_needs(prompt)}?"
    return (_ESCALATED if prompt.escalated else _ASKS[prompt.action])[1]


def opened(prompt: Prompt) -> list[tuple[str, str]]:
    """A label and a rule for each thing that a toolchain's prompt grants, the registry first."""
    return [
        (label, item.rule)
        for action, label in _OPENED.items()
        for item in prompt.opens
        if item.action is action
    ]


def toolchain_reason(prompt: Prompt) -> str:
    verbs = {Action.READ: "reading", Action.WRITE: "writing", Action.CONNECT: "connecting to"}
    listed = ", ".join(f"{verbs[item.action]} {item.rule}" for item in prompt.opens)
    return f"{prompt.toolchain} needs {_needs(prompt)}. One answer allows {listed}."


def toolchain_note(prompt: Prompt) -> str:
    """Beside the list, in place of the reason."""
    actions = {item.action for item in prompt.opens}
    caches = "Caches are read and written, and shared with your other projects. " * (Action.WRITE in actions)
    return caches + ("Any further host asks." if Action.CONNECT in actions else "A new host asks.")


def granted(prompt: Prompt, rule: str) -> str:
    """What an answer with this rule stores."""
    return ", ".join(item.rule for item in prompt.opens) if prompt.opens and rule == prompt.rule else rule


def _needs(prompt: Prompt) -> str:
    caches = sum(item.action is not Action.CONNECT for item in prompt.opens)
    parts = ["its caches" if caches > 1 else "its cache"] * bool(caches)
    return " and ".join(parts + ["its registry"] * (len(prompt.opens) > caches))


def is_grave(prompt: Prompt) -> bool:
    return prompt.escalated or prompt.ground in _GRAVE or _danger(prompt) is not None


def _danger(prompt: Prompt) -> str | None:
    return socket_danger(prompt.target, prompt.program) if prompt.action is Action.CONNECT else None


def cautions(prompt: Prompt) -> list[Caution]:
    """What must be in view beside the answers."""
    found = []
    if danger := _danger(prompt):
        found.append(Caution(danger, grave=True))
    if prompt.escalated:
        found.append(
            Caution("It runs outside the sandbox, with all your files, keys and network.", grave=True)
        )
    if prompt.ground is Ground.PROTECTED and Answer.ONCE in prompt.answers and prompt.rule and prompt.detail:
        found.append(
            Caution("Once allows this change. A wider answer allows any change to the file.", grave=False)
        )
    if prompt.action is Action.PUSH and " delete:" in prompt.target:
        found.append(Caution("This push deletes from the remote repository.", grave=True))
    if prompt.rerun:
        found.append(Caution("It already ran. A grant reruns it, so its side effects repeat.", grave=False))
    return found


def detail_name(prompt: Prompt) -> str:
    # After a failure the detail is Sandgate's own account of it, and no word of the agent's.
    if prompt.action is Action.COMMAND and prompt.rerun:
        return "What failed"
    return _DETAIL_NAMES.get(prompt.action, "Detail")


def verdict(review: ReviewInfo) -> str:
    rating = f"{review.risk} risk, {review.complexity} complexity. " if review.risk else ""
    return rating + review.reason


def meaning(answer: Answer, asker: str = "the agent") -> str:
    """A few words to stand beside an answer's name."""
    return {
        Answer.ABORT: "keep it blocked",
        Answer.ONCE: "just this time",
        Answer.NEVER: "save a deny rule",
        Answer.SESSION: f"until {asker} exits",
        Answer.PROJECT: "save the rule for this project",
        Answer.GLOBAL: "save the rule for all projects",
    }[answer]
