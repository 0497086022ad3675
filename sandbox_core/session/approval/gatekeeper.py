"""The gatekeeper of one command or tool call: what it was refused, and how long it has waited."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field, replace

from ...audit.entry import Decider
from ...changes.recorder import NO_RECORDER
from ...errors import RefusedError, SandgateError
from ...host.tool_runs import ToolRun
from ...policy.decide import decide
from ...policy.git_folder import hooks_folder
from ...policy.model import Policy
from ...policy.text import visible
from ...policy.types import BUILT_IN, Action, Decision, Ground, Outcome, Quiet, Request, Scope
from ...wording import decisions, refusals, withheld
from ...wording.refusals import MAX_FOOTER_LINES, Refusal
from ..clients.peers import Peer
from . import rules
from .batches import ALLOWED_IN_BATCH, Batch, Batches, batch_of
from .config_writes import ConfigWrites
from .journal import Journal
from .policies import Policies
from .ssh_reads import SshReads

# For one command. Beyond this it is still decided, but no longer logged.
MAX_NOTED = 5000
MAX_NOTICES = 200


@dataclass(eq=False)
class HeldRequest:
    """A request on its way to the reviewer or the user."""

    gatekeeper: "CommandGatekeeper"
    request: Request
    decision: Decision
    program: str | None = None
    detail: str | None = None
    rerun: bool = False
    # The agent's own idea of a prefix.
    suggested: Sequence[str] | None = None
    future: Future[Decision] = field(default_factory=Future)
    batch: Batch | None = None
    # The user answered its own prompt, and no other grant happened to cover it.
    answered: bool = False
    # What the user said to the agent in refusing it.
    message: str = ""

    @property
    def peer(self) -> Peer:
        return self.gatekeeper.peer

    def refuse(self, by: Decider, why: str | None = None) -> None:
        reason = f"{self.decision.reason} {why or decisions.REFUSED_BY[by]}"
        self.settle(replace(self.decision, outcome=Outcome.DENY, reason=reason), by)

    def refuse_for_user(self, message: str, denied: str = "") -> None:
        """`denied` is the rule that the user saved against it."""
        self.answered, self.message = True, message
        self.refuse("user", decisions.refused_by_user(message, denied))

    def approve_once(self, by: Decider, reason: str) -> None:
        self.settle(replace(self.decision, outcome=Outcome.ALLOW, reason=reason), by, remember=True)

    def settle(
        self, decision: Decision, by: Decider, scope: Scope | None = None, remember: bool = False
    ) -> None:
        if self.gatekeeper.conclude(self, decision, by, scope, remember):
            with contextlib.suppress(InvalidStateError):  # withdrawn in the meantime
                self.future.set_result(decision)


class CommandGatekeeper:
    def __init__(
        self,
        policies: Policies,
        journal: Journal,
        put_to_user: Callable[[HeldRequest], None],
        peer: Peer,
        command_id: str,
        command: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.peer = peer
        self.command_id = command_id
        self.command = command
        self.run = f"{journal.session_mark}-{command_id}"
        self.refusals: list[Refusal] = []
        self.notices: dict[Request, None] = {}
        self.remarks: dict[str, None] = {}
        # Set once the user has refused the whole command, or has let one of its prompts time out.
        self.refusing: Decider | None = None
        # A command's environment as the user has it, and its folder. A file tool has neither.
        self.env: Mapping[str, str] | None = None
        self.cwd = ""
        self._noted_env: Mapping[str, str] | None = None
        # Finds the host that a tool goes to when no setting names one. It waits for the tool.
        self.rehearse: Callable[[Policy, ToolRun], Request | None] | None = None
        # The tools' settings files of which it was given a copy.
        self.settings_opened: set[str] = set()
        # The toolchains whose prompt the user refused, and those for which the user wrote another rule.
        self.refused_toolchains: set[str] = set()
        self.taken_apart: set[str] = set()
        self.recorder = NO_RECORDER
        self._policies = policies
        self._journal = journal
        self._put_to_user = put_to_user
        self._clock = clock
        self._lock = threading.Lock()
        self._policy = policies.of(peer)
        self._config_writes = ConfigWrites(policies.store.locations)
        self._ssh_reads = SshReads()
        self._noted: set[Hashable] = set()
        # So that a program which tries again does not ask again.
        self._answered: dict[Hashable, Decision] = {}
        # By folder: a hook manager that was refused one hook goes on to the next.
        self._refused_hooks: dict[str | None, Decision] = {}
        self._batches = Batches(clock)
        self._held: set[HeldRequest] = set()
        self._held_since = 0.0
        self._held_before = 0.0
        self._closed = False

    @property
    def policy(self) -> Policy:
        try:
            if self.env is not self._noted_env:
                self._policies.note_environment(self.env or {}, self.cwd)
                self._noted_env = self.env
            self._policies.follow_hooks()
            self._policy = self._policies.of(self.peer)
        except SandgateError as error:
            if self._policy.locked != error.message:
                self._policy = replace(self._policy, enabled=True, locked=error.message)
        return self._policy

    def check(self, request: Request, program: str | None = None) -> Decision:
        request = self._prepared(request, program)
        decision = self._ssh_reads.adjusted(self._policy, request, decide(self.policy, request), program)
        if request.action is Action.WRITE and request.target in self.settings_opened:
            decision = replace(decision, outcome=Outcome.DENY, reason=withheld.WRITE_BACK)
        if decision.outcome is Outcome.ASK and decision.quiet is None:
            earlier = self._earlier(request, decision) or self._refused_hooks.get(decision.rule)
            return earlier or self._as_its_batch(request, decision, program)
        if decision.allowed and request.credential:
            return decision  # `used` logs it.
        if decision.allowed and request.action is Action.WRITE:
            self._policies.findings.before_write(request.target)
        if decision.allowed and request.by_shell and request.action in (Action.READ, Action.WRITE):
            # One line for each rule that a command uses, not for each of its ten thousand files.
            key: Hashable = (request.action, decision.rule)
            if key in self._noted or decision.ground is Ground.RUNTIME:
                return decision
        else:
            key = (_key(request), decision.outcome)
        self._note(key, request, decision, "rule", program)
        return decision

    def _earlier(self, request: Request, decision: Decision) -> Decision | None:
        if answer := self._answered.get(_key(request)):
            return answer
        # As with a rule, leave to write a file includes reading it. A secret must be asked for.
        if request.action is Action.READ and decision.ground is Ground.DEFAULT:
            written = self._answered.get(_key(replace(request, action=Action.WRITE)))
            return written if written and written.allowed else None
        return None

    def ask(
        self, request: Request, program: str | None = None, detail: str | None = None
    ) -> Future[Decision]:
        request = self._prepared(request, program)
        decision = self.check(request, program)
        return self.submit(HeldRequest(self, request, decision, program, detail))

    def _prepared(self, request: Request, program: str | None) -> Request:
        if request.credential and self._policies.credentials.was_revoked(request.target):
            return replace(request, credential=replace(request.credential, allowed_by=None))
        return self._config_writes.prepared(self.policy, request, program)

    def offer(self, request: Request) -> None:
        """List a credential that the command could come to use."""
        assert request.credential
        self._policies.credentials.offer(request.target, request.credential)

    def used(self, request: Request, decision: Decision, what: str, program: str | None = None) -> None:
        assert request.credential
        self._policies.credentials.note_use(request.target, request.credential, what)
        by: Decider = "rule" if decision.rule else "user"
        self._log(request, replace(decision, reason=what), by, program)

    def barred(self, request: Request, why: str) -> None:
        if why not in self.remarks and len(self.remarks) < MAX_NOTICES:
            self._log(request, Decision(Outcome.DENY, None, BUILT_IN, why, Ground.DENIED), "rule", None)
        self.remark(why)

    def forget_credential(self, target: str) -> None:
        """Take back an answer of `once`."""
        self._answered.pop(_key(Request(Action.CREDENTIAL, target)), None)

    def submit(self, held: HeldRequest) -> Future[Decision]:
        """As `ask`, for a request that has been checked."""
        if held.decision.outcome is not Outcome.ASK or held.decision.quiet is not None:
            held.future.set_result(held.decision)
            return held.future
        with self._lock:
            if not self._held:
                self._held_since = self._clock()
            self._held.add(held)
        held.future.add_done_callback(lambda _: self._release(held))
        held.batch = batch_of(self._policy, held.request, held.decision, held.program)
        self._pass_on(held)
        return held.future

    def _pass_on(self, held: HeldRequest) -> None:
        """To the user, unless its batch has an answer or is waiting for one."""
        if held.future.done():
            return
        if self._closed:
            held.refuse("nobody", decisions.COMMAND_ENDED)
        elif self.refusing:
            held.refuse(self.refusing)
        elif (outcome := self._batches.outcome(held.batch)) is not Outcome.ASK:
            held.settle(_batched(held.decision, outcome), "user")
        elif held.batch and (first := self._batches.first_to_ask(held.batch, held.future)) is not held.future:
            first.add_done_callback(lambda _: self._pass_on(held))
        else:
            self._put_to_user(held)

    def _as_its_batch(self, request: Request, decision: Decision, program: str | None) -> Decision:
        outcome = self._batches.outcome(batch_of(self._policy, request, decision, program))
        if outcome is not Outcome.ASK:
            decision = _batched(decision, outcome)
            self._note((_key(request), outcome), request, decision, "user", program)
        return decision

    def noticed(self, request: Request) -> None:
        if len(self.notices) < MAX_NOTICES:
            self.notices[request] = None

    def remark(self, sentence: str) -> None:
        if len(self.remarks) < MAX_NOTICES:
            self.remarks[sentence] = None

    def describe(self, refusal: Refusal) -> str:
        policy = self.policy
        return refusals.describe(policy, refusal, rules.grantable(policy, refusal.request, refusal.decision))

    def refused(self, request: Request, decision: Decision) -> RefusedError:
        """The error for a request without which nothing runs."""
        return RefusedError(self.describe(next(iter(self.refusals), Refusal(request, decision, "rule"))))

    def account(self, with_remarks: bool, skipped: int = 0) -> list[str]:
        """The footer's lines, without the first `skipped` refusals."""
        untold = sorted(self.refusals[skipped:], key=lambda refusal: not refusal.message)
        lines = [self.describe(refusal) for refusal in untold[:MAX_FOOTER_LINES]]
        if len(untold) > MAX_FOOTER_LINES:
            lines.append(refusals.more_refused(len(untold) - MAX_FOOTER_LINES))
        if with_remarks:
            remarks = self.remarks | dict.fromkeys(self._ssh_reads.notes(self._policy, self.env or {}))
            lines += map(visible, list(remarks)[:MAX_FOOTER_LINES])
        return lines + self._config_writes.notes()

    def conclude(
        self, held: HeldRequest, decision: Decision, by: Decider, scope: Scope | None, remember: bool
    ) -> bool:
        """Record how a held request ended. False if it had ended already."""
        if not self._release(held):
            return False
        if by == "timeout":
            self.refusing = by
        if held.batch and held.answered:
            self._batches.answered(held.batch, decision.allowed)
        if decision.allowed and held.request.action is Action.WRITE:
            self._policies.findings.before_write(held.request.target)
        # A panel may open later, so the lack of one is not remembered.
        lasting = remember or (not decision.allowed and by in ("user", "timeout"))
        if lasting and len(self._answered) < MAX_NOTED:
            self._answered[_key(held.request)] = decision
            refused_protected = not decision.allowed and decision.ground is Ground.PROTECTED
            if refused_protected and (hooks := hooks_folder(self._policy, held.request.target)):
                self._refused_hooks[hooks] = decision
        if decision.allowed and by == "user":
            self._noted.add((held.request.action, decision.rule))
        key = (_key(held.request), decision.outcome)
        self._note(key, held.request, decision, by, held.program, scope, held.message)
        return True

    @property
    def waiting(self) -> list[HeldRequest]:
        with self._lock:
            return list(self._held)

    def seconds_held(self) -> float:
        with self._lock:
            return self._held_before + (self._clock() - self._held_since if self._held else 0)

    def close(self) -> None:
        """Withdraw what still waits, and refuse whatever would ask from now on."""
        self._closed = True
        for held in self.waiting:
            held.refuse("nobody", decisions.WITHDRAWN)
        self._config_writes.finish()

    def _release(self, held: HeldRequest) -> bool:
        with self._lock:
            if held not in self._held:
                return False
            self._held.remove(held)
            if not self._held:
                self._held_before += self._clock() - self._held_since
            return True

    def _note(
        self,
        key: Hashable,
        request: Request,
        decision: Decision,
        by: Decider,
        program: str | None,
        scope: Scope | None = None,
        message: str = "",
    ) -> None:
        with self._lock:
            if key in self._noted or (len(self._noted) >= MAX_NOTED and by in ("rule", "nobody")):
                return
            self._noted.add(key)
            if decision.quiet is Quiet.ABSENT and self._policy.files.host.settings.match(request.target):
                self.settings_opened.add(request.target)
            if not decision.allowed and decision.quiet is None:
                self.refusals.append(Refusal(request, decision, by, message))
            if len(self._noted) == MAX_NOTED:
                self.remark(f"Only the first {MAX_NOTED:,} decisions of this command were logged.")
        self._log(request, decision, by, program, scope)

    def _log(
        self,
        request: Request,
        decision: Decision,
        by: Decider,
        program: str | None,
        scope: Scope | None = None,
    ) -> None:
        self._journal.record(
            action=request.action.value,
            target=request.target,
            decision=Outcome.ALLOW if decision.allowed else Outcome.DENY,
            by=by,
            rule=decision.rule,
            source=decision.source,
            reason=decision.reason,
            ground=decision.ground,
            quiet=decision.quiet,
            scope=scope,
            escalated=request.escalated,
            command=self.command,
            program=program,
            client=self.peer.name,
            run=self.run,
        )


def _batched(decision: Decision, outcome: Outcome) -> Decision:
    answer = ALLOWED_IN_BATCH if outcome is Outcome.ALLOW else decisions.REFUSED_BY["user"]
    return replace(decision, outcome=outcome, reason=f"{decision.reason} {answer}")


def _key(request: Request) -> Hashable:
    return request.action, request.target, request.address, request.escalated, request.change
