"""What happens to a held request: the reviewer, then the user, then the answer."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Protocol, cast

from ...audit.entry import Decider
from ...config.load.worktrees import sharing
from ...config.schema.grants import list_for, meaning
from ...errors import SaveError, SessionError, UsageError
from ...faults import logged
from ...locations import Locations
from ...policy.decide import decide
from ...policy.types import Action, Answer, Grant, Outcome, Scope
from ...protocol.events import ReviewWanted
from ...protocol.replies import Opened, Prompt, ReviewInfo, RulePreview
from ...protocol.requests import GiveAnswer
from ...review.limits import may_review
from ...review.reviewer import review
from ...wording.decisions import ALLOWED_ONCE, not_approved
from ...wording.prompts import ONLY_THIS_RULE, summary, toolchain_reason
from ..clients.peers import Peer
from . import deny_rules, rules
from .gatekeeper import HeldRequest
from .queue import PromptQueue
from .toolchain_offers import Offer, offer_for

MAX_PARALLEL_REVIEWS = 4


class RuleStore(Protocol):
    """Both methods end by calling `reconsider`, which settles what the new rules cover."""

    def grant(self, peer: Peer, grants: Sequence[Grant], scope: Scope) -> None: ...

    def deny(
        self, peer: Peer, action: Action, rule: str, scope: Scope, once_saved: Callable[[], None]
    ) -> None: ...


class Approvals:
    def __init__(self, locations: Locations, queue: PromptQueue) -> None:
        self._locations = locations
        self._queue = queue
        self._answering = threading.Lock()
        self._reviewers = ThreadPoolExecutor(MAX_PARALLEL_REVIEWS, thread_name_prefix="review")
        self._review_ids = itertools.count(1)
        self._agent_replies: dict[tuple[Peer, str], Future[str]] = {}

    def put(self, held: HeldRequest) -> None:
        # Only a person should agree to repeat a command's side effects.
        if (
            held.gatekeeper.policy.review.automatic
            and not held.rerun
            and may_review(held.request, held.decision)
        ):
            self._reviewers.submit(self._review, held).add_done_callback(partial(self._after_review, held))
        else:
            self._prompt(held, None)

    def preview(self, peer: Peer, prompt_id: str, rule: str) -> RulePreview:
        prompt, waiters = self._find(prompt_id, peer)
        if self._is_whole_offer(prompt, rule):
            return RulePreview(covers=True)
        judged = rules.preview(waiters[0].gatekeeper.policy, rule, waiters[0].request)
        if prompt.toolchain and judged.covers:
            judged.message = f"{judged.message or ''} {ONLY_THIS_RULE}".lstrip()
        return judged

    def answer(self, peer: Peer, given: GiveAnswer, store: RuleStore) -> None:
        prompt_id, answer, rule = given.prompt, given.answer, given.rule
        with self._answering:
            prompt, waiters = self._find(prompt_id, peer)
            if answer not in prompt.offered:
                raise UsageError(f"This prompt takes one of {', '.join(prompt.offered)}, not {answer}.")
            if answer is Answer.ONCE:
                self._allow_once(prompt)
                return
            if answer in (Answer.ABORT, Answer.NEVER):
                self._refuse(peer, prompt, waiters, given, store)
                return
            rule = prompt.rule if rule is None else rule
            first, whole = waiters[0], self._is_whole_offer(prompt, rule)
            if whole:
                grants = [Grant(opened.action, opened.rule) for opened in prompt.opens]
            else:
                judged = rules.preview(first.gatekeeper.policy, rule, first.request)
                if not judged.covers:
                    raise UsageError(f"The rule {rule!r} cannot be accepted. {judged.message}")
                grants = [Grant(first.request.action, rule, prompt.escalated)]
                for held in waiters:
                    held.gatekeeper.taken_apart.update(filter(None, [prompt.toolchain]))
            for held in waiters:
                held.answered = True
            try:
                store.grant(peer, grants, Scope(answer.value))
            except SaveError as error:
                raise SaveError(f"{error.message} You can still allow it for this session.") from None
            if not decide(first.gatekeeper.policy, first.request).allowed:
                raise UsageError(f"{rule} was granted, but this agent's own flags keep it from applying.")
            if prompt.toolchain:
                # What the user's own rule left out asks by itself.
                for held in cast(list[HeldRequest], self._queue.take(prompt_id)):
                    self._prompt(held, None)

    def _allow_once(self, prompt: Prompt) -> None:
        """For the command that the prompt named. Others that waited behind it ask for themselves."""
        waiters = cast(list[HeldRequest], self._queue.take(prompt.id))
        for held in waiters:
            if held.gatekeeper.command_id == prompt.command_id:
                held.answered = True
                held.approve_once("user", ALLOWED_ONCE)
            else:
                self._prompt(held, None)

    def _refuse(
        self, peer: Peer, prompt: Prompt, waiters: list[HeldRequest], given: GiveAnswer, store: RuleStore
    ) -> None:
        def refuse(denied: str) -> None:
            for held in cast(list[HeldRequest], self._queue.take(prompt.id)):
                held.gatekeeper.refused_toolchains.update(filter(None, [prompt.toolchain]))
                held.refuse_for_user(" ".join((given.message or "").split()), denied)

        if given.answer is Answer.ABORT:
            refuse("")
            return
        denied, first = given.rule or prompt.deny_rule, waiters[0]
        deny_rules.check(first.gatekeeper.policy, first.request, denied)
        store.deny(peer, first.request.action, denied, Scope(given.scope), once_saved=partial(refuse, denied))

    def reconsider(self, by: Decider = "rule", scope: Scope | None = None) -> None:
        """Settle each waiting request that the policy now decides by itself."""
        for prompt_id, waiter in self._queue.waiters():
            held = cast(HeldRequest, waiter)
            decision = decide(held.gatekeeper.policy, held.request)
            if decision.outcome is not Outcome.ASK:
                self._queue.withdraw(held, prompt_id)
                held.settle(decision, by if decision.allowed else "rule", scope if decision.allowed else None)

    def agent_replied(self, peer: Peer, review_id: str, text: str | None, error: str | None) -> None:
        if reply := self._agent_replies.pop((peer, review_id), None):
            if text is None:
                reply.set_exception(SessionError(error or "The agent gave no reply."))
            else:
                reply.set_result(text)

    def close(self) -> None:
        self._reviewers.shutdown(wait=False, cancel_futures=True)

    def _find(self, prompt_id: str, peer: Peer) -> tuple[Prompt, list[HeldRequest]]:
        prompt, waiters = self._queue.find(prompt_id, peer)
        return prompt, cast(list[HeldRequest], waiters)

    def _is_whole_offer(self, prompt: Prompt, rule: str) -> bool:
        """`sandgate prompts` shows a path in full, and a script may send that back."""
        if not prompt.toolchain:
            return False
        key = list_for(Grant(prompt.action, prompt.rule))
        try:
            return meaning(key, rule, self._locations) == meaning(key, prompt.rule, self._locations)
        except UsageError:
            return False

    def _prompt(self, held: HeldRequest, reviewed: ReviewInfo | None) -> None:
        gatekeeper = held.gatekeeper
        if not self._queue.can_reach_user(gatekeeper.peer):
            why = not_approved(reviewed.reason) if reviewed else None
            held.refuse("reviewer" if reviewed else "nobody", why)
            return
        offer = None
        with logged("looking for a command's toolchain"):
            offer = offer_for(held)
        if offer and offer.toolchain in gatekeeper.refused_toolchains:
            held.refuse("user")
        elif offer and offer.completed:
            threading.Thread(
                target=self._rehearse, args=(held, reviewed, offer), name="rehearsal", daemon=True
            ).start()
        else:
            self._show(held, reviewed, offer)

    def _rehearse(self, held: HeldRequest, reviewed: ReviewInfo | None, offer: Offer) -> None:
        with logged("looking for a toolchain's registry"):
            offer = offer.completed() if offer.completed else offer
        if offer.toolchain in held.gatekeeper.refused_toolchains:
            held.refuse("user")
        elif not held.future.done():
            self._show(held, reviewed, offer)

    def _show(self, held: HeldRequest, reviewed: ReviewInfo | None, offer: Offer | None) -> None:
        gatekeeper, request = held.gatekeeper, held.request
        policy = gatekeeper.policy
        proposal = rules.propose(policy, request, held.suggested)
        answers = [Answer.ABORT]
        single = request.action in (Action.COMMAND, Action.CREDENTIAL) or request.change
        if single or held.batch or not proposal.rule:
            answers.append(Answer.ONCE)
        if proposal.rule:
            answers += [Answer.SESSION, Answer.PROJECT, Answer.GLOBAL]
        # Only a held call can be let through with no rule, and a toolchain needs more than one call.
        if Answer.ONCE not in answers and rules.is_file_or_host(request) and not (held.rerun or offer):
            answers.append(Answer.ONCE)
        prompt = Prompt(
            id="",
            action=request.action,
            target=request.target,
            rule=proposal.rule,
            steps=list(proposal.steps),
            modest_steps=[step for step in proposal.steps if rules.is_modest(policy, request.action, step)],
            answers=answers,
            deny_rule="" if offer else deny_rules.propose(policy, request, proposal),
            command=gatekeeper.command,
            command_id=gatekeeper.command_id,
            program=held.program,
            client=gatekeeper.peer.name,
            reason=held.decision.reason,
            ground=held.decision.ground,
            detail=request.change.detail if request.change else held.detail,
            escalated=request.escalated,
            rerun=held.rerun,
            review=reviewed,
            project_file=sharing(self._locations).project_config,
            global_file=self._locations.global_config,
        )
        if held.batch:
            prompt.reason += f" {held.batch.offer(policy)}"
        if offer:
            prompt.toolchain, prompt.rule = offer.toolchain, offer.own.rule
            prompt.opens = [Opened(action=opened.action, rule=opened.rule) for opened in offer.grants]
            # A client that knows nothing of toolchains shows the reason, and so still shows all.
            prompt.reason = toolchain_reason(prompt)
            prompt.action = offer.own.action
        prompt.summary = summary(prompt, self._locations.home)
        self._queue.put(held, prompt, policy.prompt_timeout)
        # A request that joined an earlier prompt has no id of its own, and is searched for.
        held.future.add_done_callback(lambda _: self._queue.withdraw(held, prompt.id or None))
        # A grant may have come between the decision and the queue.
        if (decision := decide(gatekeeper.policy, request)).outcome is not Outcome.ASK:
            held.settle(decision, "rule")

    def _review(self, held: HeldRequest) -> ReviewInfo | None:
        """None if that was the end of it."""
        gatekeeper = held.gatekeeper
        if held.future.done():
            return None
        verdict = review(
            gatekeeper.policy,
            held.request,
            held.decision,
            command=gatekeeper.command,
            justification=held.detail,
            ask_agent=partial(self._ask_agent, gatekeeper.peer) if gatekeeper.peer.can_review else None,
        )
        if not verdict.approved:
            return ReviewInfo(reason=verdict.reason, risk=verdict.risk, complexity=verdict.complexity)
        # A deny rule may have been saved while the model was thinking.
        if (decision := decide(gatekeeper.policy, held.request)).outcome is Outcome.ASK:
            held.approve_once("reviewer", verdict.reason)
        else:
            held.settle(decision, "rule")
        return None

    def _after_review(self, held: HeldRequest, finished: Future[ReviewInfo | None]) -> None:
        reviewed: ReviewInfo | None = ReviewInfo(reason="The review failed.")
        if not finished.cancelled():
            with logged("reviewing a request"):
                reviewed = finished.result()
        if reviewed:
            self._prompt(held, reviewed)

    def _ask_agent(self, peer: Peer, model: str | None, system: str, text: str, timeout: float) -> str:
        key = (peer, str(next(self._review_ids)))
        reply = self._agent_replies[key] = Future()
        try:
            peer.tell(ReviewWanted(review=key[1], model=model, system=system, text=text))
            return reply.result(timeout)
        finally:
            self._agent_replies.pop(key, None)
