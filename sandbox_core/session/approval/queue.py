"""The queue of requests that wait for the user.

A prompt leaves the queue exactly once, under the lock, so the first answer wins. Its waiters are
settled after the lock is released, because settling runs their owners' callbacks.
"""

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from ...audit.entry import Decider
from ...errors import PromptClosedError
from ...policy.types import Action, Ground, Request
from ...protocol.events import PromptClosed, PromptShown, Waiting
from ...protocol.first_actions import prompt_for
from ...protocol.replies import Prompt
from ...protocol.requests import Role
from ...wording.prompts import waiting_line
from ..clients.peers import Peer, Peers

MAX_PROMPTS = 4096


class Waiter(Protocol):
    """One held request. Several may wait behind one prompt."""

    @property
    def request(self) -> Request: ...

    @property
    def peer(self) -> Peer: ...

    def refuse(self, by: Decider) -> None: ...


@dataclass(eq=False)
class Pending:
    prompt: Prompt
    key: Hashable
    waiters: list[Waiter]
    # While the countdown runs there is a deadline; while it is paused, the prompt has what remains.
    deadline: float | None
    paused_by: set[Peer] = field(default_factory=set)
    shown_to: set[Peer] = field(default_factory=set)
    # The owners that were told that it waits elsewhere.
    told: set[Peer] = field(default_factory=set)


class PromptQueue:
    def __init__(self, peers: Peers, clock: Callable[[], float] = time.monotonic) -> None:
        self._peers = peers
        self._clock = clock
        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._by_id: dict[str, Pending] = {}
        self._by_key: dict[Hashable, Pending] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def can_reach_user(self, peer: Peer) -> bool:
        return bool(self._recipients([peer]))

    def put(self, waiter: Waiter, prompt: Prompt, timeout: float) -> None:
        """Show a prompt, or join an equal one. With nobody to ask, the waiter is refused at once."""
        request = waiter.request
        # "Once" must approve one run, so commands never merge.
        alone = object() if request.action is Action.COMMAND else None
        shown = request.change or prompt.detail or (prompt.ground is Ground.PROTECTED and prompt.reason)
        key: Hashable = (request.action, request.target, request.address, shown, prompt.rerun, alone)
        if request.credential and prompt.detail is None:
            key = (request.action, request.target, prompt.reason)
        if prompt.toolchain:
            # A tool's threads reach for its caches and its registry at the same moment.
            key = (prompt.toolchain, prompt.rerun, *((opened.action, opened.rule) for opened in prompt.opens))
        with self._lock:
            pending = self._by_key.get(key)
            if pending is None and len(self) < MAX_PROMPTS and self.can_reach_user(waiter.peer):
                prompt.id = str(next(self._ids))
                pending = Pending(prompt, key, [], self._clock() + timeout if timeout else None)
                self._by_id[prompt.id] = self._by_key[key] = pending
            if pending:
                pending.waiters.append(waiter)
                self._route(pending)
                return
        waiter.refuse("nobody")

    def find(self, prompt_id: str, peer: Peer) -> tuple[Prompt, list[Waiter]]:
        with self._lock:
            pending = self._shown(prompt_id, peer)
            return pending.prompt, list(pending.waiters)

    def take(self, prompt_id: str, timed_out: bool = False) -> list[Waiter]:
        """Close a prompt. Its waiters are the caller's to settle."""
        with self._lock:
            pending = self._by_id.pop(prompt_id, None)
            if pending is None:
                return []
            del self._by_key[pending.key]
            for peer in pending.shown_to:
                peer.tell(PromptClosed(prompt=prompt_id, timed_out=timed_out))
            return pending.waiters

    def waiters(self) -> list[tuple[str, Waiter]]:
        with self._lock:
            return [(name, waiter) for name, pending in self._by_id.items() for waiter in pending.waiters]

    def withdraw(self, waiter: Waiter, prompt_id: str | None = None) -> None:
        with self._lock:
            among = [self._by_id.get(prompt_id)] if prompt_id else list(self._by_id.values())
            for pending in among:
                if pending and waiter in pending.waiters:
                    pending.waiters.remove(waiter)
                    if not pending.waiters:
                        self.take(pending.prompt.id)

    def pause(self, prompt_id: str, peer: Peer, paused: bool) -> None:
        with self._lock:
            pending = self._shown(prompt_id, peer)
            self._set_paused(pending, pending.paused_by | {peer} if paused else pending.paused_by - {peer})

    def reroute(self) -> None:
        """Call when a client comes or goes: prompts move to whoever can answer them now."""
        stranded: list[Waiter] = []
        with self._lock:
            for pending in list(self._by_id.values()):
                self._route(pending)
                if not pending.shown_to:
                    stranded += self.take(pending.prompt.id)
        for waiter in stranded:
            waiter.refuse("nobody")

    def expire(self) -> None:
        with self._lock:
            now = self._clock()
            due = [name for name, p in self._by_id.items() if p.deadline is not None and p.deadline <= now]
            waiters = [waiter for name in due for waiter in self.take(name, timed_out=True)]
        for waiter in waiters:
            waiter.refuse("timeout")

    def _shown(self, prompt_id: str, peer: Peer) -> Pending:
        pending = self._by_id.get(prompt_id)
        if pending is None or peer not in pending.shown_to:
            raise PromptClosedError(
                f"Prompt {prompt_id} is not waiting for you. It may have been answered already."
            )
        return pending

    def _recipients(self, owners: Iterable[Peer]) -> set[Peer]:
        watching = set(self._peers.of(Role.PANEL, Role.PROMPTS))
        able = {peer for peer in owners if peer.can_prompt and not peer.connection.closed}
        if watching:
            able = {peer for peer in able if peer.role is Role.LIBRARY or peer.always_prompt}
        return watching | able

    def _route(self, pending: Pending) -> None:
        owners = {waiter.peer for waiter in pending.waiters}
        recipients = self._recipients(owners)
        pending.prompt.watched = bool(recipients - owners)
        for peer in owners - recipients - pending.told:
            if recipients and peer.role is Role.RUN:
                pending.told.add(peer)
                peer.tell(Waiting(text=waiting_line(pending.prompt)))
        leaving, joining = pending.shown_to - recipients, recipients - pending.shown_to
        for peer in leaving:
            peer.tell(PromptClosed(prompt=pending.prompt.id))
        pending.shown_to = recipients - joining
        self._set_paused(pending, pending.paused_by & recipients)
        pending.shown_to = recipients
        self._show(pending, joining)

    def _set_paused(self, pending: Pending, paused_by: set[Peer]) -> None:
        pending.paused_by = paused_by
        prompt = pending.prompt
        if prompt.paused == bool(paused_by):
            return
        prompt.paused = bool(paused_by)
        if prompt.paused and pending.deadline is not None:
            prompt.remaining, pending.deadline = max(0, pending.deadline - self._clock()), None
        elif prompt.remaining is not None:
            pending.deadline = self._clock() + prompt.remaining
        self._show(pending, pending.shown_to)

    def _show(self, pending: Pending, peers: set[Peer]) -> None:
        if pending.deadline is not None:
            pending.prompt.remaining = max(0, pending.deadline - self._clock())
        for peer in peers:
            peer.tell(PromptShown(prompt=prompt_for(peer.actions, pending.prompt)))
