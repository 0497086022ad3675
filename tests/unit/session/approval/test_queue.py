"""The prompt queue, on a clock that the test moves."""

from dataclasses import dataclass, field

import pytest

from sandbox_core.config.flags import parse_flags
from sandbox_core.errors import PromptClosedError
from sandbox_core.policy.types import Action, Request
from sandbox_core.protocol.replies import Prompt
from sandbox_core.protocol.requests import Role
from sandbox_core.session.approval import queue
from sandbox_core.session.clients.peers import Peer, Peers


class Screen:
    """Stands in for a client's connection, and keeps the prompts that it has been shown."""

    def __init__(self):
        self.closed = False
        self.prompts = {}

    def send(self, message):
        if message["event"] == "prompt":
            self.prompts[message["prompt"]["id"]] = message["prompt"]
        else:
            del self.prompts[message["prompt"]]


@dataclass(eq=False)
class Waiter:
    request: Request
    peer: Peer
    refused_by: list = field(default_factory=list)

    def refuse(self, by):
        self.refused_by.append(by)


class Scene:
    def __init__(self):
        self.now = 0.0
        self.peers = Peers()
        self.queue = queue.PromptQueue(self.peers, clock=lambda: self.now)
        self.agent = self.join(Role.AGENT)

    def join(self, role, can_prompt=False):
        peer = Peer(Screen(), role, role.value, 1, parse_flags(), can_prompt=can_prompt)
        self.peers.add(peer)
        self.queue.reroute()
        return peer

    def leave(self, peer):
        peer.connection.closed = True
        self.peers.remove(peer)
        self.queue.reroute()

    def ask(self, target="/a", action=Action.READ, peer=None, timeout=60, **shown):
        waiter = Waiter(Request(action, target), peer or self.agent)
        self.queue.put(waiter, Prompt(id="", action=action, target=target, rule=target, **shown), timeout)
        return waiter

    def wait(self, seconds):
        self.now += seconds
        self.queue.expire()


def targets(peer):
    return [prompt["target"] for prompt in peer.connection.prompts.values()]


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def panel(scene):
    return scene.join(Role.PANEL)


def test_with_nobody_to_ask_a_request_is_refused_at_once(scene):
    assert (scene.ask().refused_by, len(scene.queue)) == (["nobody"], 0)


def test_equal_requests_share_a_prompt_and_the_first_answer_takes_them_all(scene, panel):
    script = scene.join(Role.PROMPTS)
    waiters = [scene.ask(), scene.ask()]
    assert targets(panel) == targets(script) == ["/a"]
    assert (scene.queue.take("1"), scene.queue.take("1")) == (waiters, [])
    assert targets(panel) == targets(script) == []
    with pytest.raises(PromptClosedError):
        scene.queue.find("1", script)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"target": "/b"}),
        ({}, {"action": Action.WRITE}),
        ({"detail": "+one"}, {"detail": "+another"}),
        ({}, {"rerun": True}),
        ({"action": Action.COMMAND}, {"action": Action.COMMAND}),
    ],
)
def test_what_the_user_must_judge_apart_is_not_merged(scene, panel, first, second):
    scene.ask(**first)
    scene.ask(**second)
    assert len(targets(panel)) == 2


def test_a_prompt_stays_until_its_last_waiter_withdraws(scene, panel):
    first, second = scene.ask(), scene.ask()
    scene.queue.withdraw(first, "1")
    assert targets(panel) == ["/a"]
    scene.queue.withdraw(second)
    assert (targets(panel), first.refused_by, second.refused_by) == ([], [], [])


def test_a_prompt_times_out_once_and_joining_it_wins_no_time(scene, panel):
    first = scene.ask()
    scene.wait(59)
    second = scene.ask()
    assert first.refused_by == []
    scene.wait(1)
    scene.wait(1)
    assert (first.refused_by, second.refused_by, targets(panel)) == (["timeout"], ["timeout"], [])


def test_a_timeout_of_zero_waits_for_ever(scene, panel):
    waiter = scene.ask(timeout=0)
    scene.wait(1e9)
    assert (waiter.refused_by, panel.connection.prompts["1"]["remaining"]) == ([], None)


def test_the_countdown_stands_while_anyone_pauses_it(scene, panel):
    other, waiter = scene.join(Role.PANEL), scene.ask()
    scene.wait(20)
    scene.queue.pause("1", panel, True)
    scene.queue.pause("1", other, True)
    scene.queue.pause("1", panel, False)
    scene.wait(1000)
    shown = panel.connection.prompts["1"]
    assert (shown["paused"], shown["remaining"], waiter.refused_by) == (True, 40, [])
    scene.leave(other)
    scene.wait(39)
    assert (panel.connection.prompts["1"]["paused"], waiter.refused_by) == (False, [])
    scene.wait(1)
    assert waiter.refused_by == ["timeout"]


def test_a_late_panel_is_told_the_time_that_is_left(scene, panel):
    scene.ask()
    scene.wait(45)
    assert scene.join(Role.PANEL).connection.prompts["1"]["remaining"] == 15


def test_a_prompt_moves_from_its_agent_to_a_panel_and_back(scene):
    agent = scene.join(Role.AGENT, can_prompt=True)
    waiter = scene.ask(peer=agent)
    assert targets(agent) == ["/a"]
    panel = scene.join(Role.PANEL)
    assert (targets(agent), targets(panel)) == ([], ["/a"])
    with pytest.raises(PromptClosedError):
        scene.queue.find("1", agent)
    scene.leave(panel)
    assert (targets(agent), waiter.refused_by) == (["/a"], [])


def test_a_library_sees_its_own_prompts_beside_a_panel_and_nobody_elses(scene, panel):
    library = scene.join(Role.LIBRARY, can_prompt=True)
    scene.ask("/own", peer=library)
    scene.ask("/other")
    assert (targets(library), targets(panel)) == (["/own"], ["/own", "/other"])
    with pytest.raises(PromptClosedError):
        scene.queue.pause("2", library, True)


def test_when_the_last_one_who_could_answer_leaves_the_request_is_refused(scene, panel):
    waiter = scene.ask()
    scene.leave(panel)
    assert (waiter.refused_by, len(scene.queue)) == (["nobody"], 0)


def test_a_full_queue_refuses_a_new_prompt_but_not_one_that_can_join(scene, panel, monkeypatch):
    monkeypatch.setattr(queue, "MAX_PROMPTS", 2)
    waiters = [scene.ask(target) for target in ("/a", "/b", "/c", "/a")]
    assert [waiter.refused_by for waiter in waiters] == [[], [], ["nobody"], []]
