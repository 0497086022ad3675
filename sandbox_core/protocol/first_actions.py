"""What a client gets that did not list its `actions` in `hello`, and so knows only the first five."""

from ..policy.types import Action
from .replies import Prompt, Status

FIRST_ACTIONS = frozenset({Action.READ, Action.WRITE, Action.CONNECT, Action.TOOL, Action.COMMAND})


def prompt_for(actions: frozenset[str], prompt: Prompt) -> Prompt:
    """Its reason says what is asked, and an answer goes by the prompt's id."""
    return prompt if prompt.action in actions else prompt.model_copy(update={"action": Action.CONNECT})


def status_for(actions: frozenset[str], status: Status) -> Status:
    for rule in status.rules:
        if rule.action and rule.action not in actions:
            rule.action = rule.scope = None
    return status
