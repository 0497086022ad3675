"""A model's opinion of one request. Only a well-formed allow with low risk, in time, approves."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from ..errors import SandgateError
from ..faults import log_fault
from ..policy.model import Policy
from ..policy.text import shortened, visible
from ..policy.types import Action, Decision, Request
from .limits import guarded_path_in, may_review
from .verdict import INSTRUCTIONS, ReviewFailed, parse_verdict

# Longer requests go to the user whole: a model that saw only a part could not vouch for the rest.
MAX_REQUEST_LENGTH = 20_000
_MAX_REASON_LENGTH = 400

# (model, system prompt, text, seconds) -> the reply. It may raise SandgateError, OSError or TimeoutError.
AskAgent = Callable[[str | None, str, str, float], str]


@dataclass(frozen=True)
class ReviewOutcome:
    """A failed review has no `risk`. `reason` may be the model's own words."""

    approved: bool
    reason: str
    risk: str | None = None
    complexity: str | None = None


def review(
    policy: Policy,
    request: Request,
    decision: Decision,
    *,
    command: str = "",
    justification: str | None = None,
    ask_agent: AskAgent | None = None,
) -> ReviewOutcome:
    """Blocks for at most the review's timeout. For a tool, `justification` holds its arguments."""
    if not may_review(request, decision):
        return ReviewOutcome(False, "Only you can approve this, so it was not reviewed.")
    text = _describe(policy, request, decision, command, justification)
    if len(text) > MAX_REQUEST_LENGTH:
        return ReviewOutcome(False, "The request is too long to be reviewed.")
    if word := guarded_path_in(policy, _unsandboxed_text(request, justification)):
        return ReviewOutcome(False, _sentence(f"It names {word}, so only you can approve it."))
    seconds = policy.review.timeout_seconds
    try:
        verdict = parse_verdict(_within(seconds, _asker(policy, text, ask_agent)))
    except TimeoutError:
        return ReviewOutcome(False, f"The review failed: no answer came within {seconds:g} seconds.")
    except (ReviewFailed, SandgateError, OSError) as error:
        return ReviewOutcome(False, _sentence(f"The review failed: {str(error).rstrip('.')}."))
    reason = verdict.rationale if verdict.approves else verdict.refusal_reason or verdict.rationale
    return ReviewOutcome(verdict.approves, _sentence(reason), verdict.risk_level, verdict.complexity)


def _describe(
    policy: Policy, request: Request, decision: Decision, command: str, justification: str | None
) -> str:
    facts = {
        "action": request.action.value,
        "target": request.target,
        "outside_sandbox": request.escalated or request.action is Action.TOOL,
        "project": policy.project,
        "home": policy.home,
        "level": policy.level.long_name,
        "why_it_asks": decision.reason,
        "command": command if command != request.target else None,
        "arguments" if request.action is Action.TOOL else "justification": justification,
    }
    return json.dumps({name: fact for name, fact in facts.items() if fact not in (None, "")}, indent=1)


def _unsandboxed_text(request: Request, justification: str | None) -> str:
    if request.action is Action.TOOL:
        return justification or ""
    return request.target if request.escalated else ""


def _asker(policy: Policy, text: str, ask_agent: AskAgent | None) -> Callable[[], str]:
    settings = policy.review
    if settings.base_url:
        from .endpoint import ask_endpoint  # httpx takes as long to import as the rest of the session

        return partial(ask_endpoint, settings, text)
    if ask_agent is None:
        raise ReviewFailed("no agent is here to lend its model, and no endpoint is set")
    return partial(ask_agent, settings.model, INSTRUCTIONS, text, settings.timeout_seconds)


def _within(seconds: float, ask: Callable[[], str]) -> str:
    """A socket's timeout starts again with each byte, so the limit on the whole is kept here."""
    reply: Future[str] = Future()

    def work() -> None:
        try:
            reply.set_result(ask())
        except (ReviewFailed, SandgateError, OSError) as error:
            reply.set_exception(error)
        except Exception:  # noqa: BLE001
            log_fault("asking the reviewing model")
            reply.set_exception(ReviewFailed("the call to the model broke"))

    threading.Thread(target=work, name="review", daemon=True).start()
    return reply.result(seconds)


def _sentence(text: str) -> str:
    return visible(shortened(" ".join(text.split()), _MAX_REASON_LENGTH)) or "No reason was given."
