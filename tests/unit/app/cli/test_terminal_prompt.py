"""The terminal prompt's guard against stray input, on a clock that the test moves."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.protocol.replies import Prompt, RulePreview
from sandgate_app.cli.terminal.prompt import QUIET_SECONDS, TerminalPrompt


class Scene:
    """Stands in for the session and for the terminal."""

    def __init__(self, descriptor, **fields):
        self.descriptor = descriptor
        self.now, self.answers, self.shown = 0.0, [], ""
        fields = {"target": "/d/e/f", "rule": "/d/e", "steps": ["/d/e/f", "/d/e", "/d"], **fields}
        prompt = Prompt(id="1", action="read", **fields).model_dump()
        self.dialog = TerminalPrompt(self, self, prompt, "/home/u", clock=lambda: self.now)
        self.dialog.open(1, reset_colours=False)

    def ask(self, request):
        if request.op == "answer":
            self.answers.append((request.answer, request.rule))
        return RulePreview(covers=True)

    post = ask

    def write(self, data):
        self.shown += data.decode()

    def type(self, text, after=QUIET_SECONDS + 0.01):
        self.now += after
        self.dialog.feed(b"")
        self.dialog.feed(text.encode())
        return self


@pytest.fixture(scope="module")
def scene():
    master, slave = os.openpty()
    yield lambda **fields: Scene(slave, **fields)
    os.close(master)
    os.close(slave)


@given(
    st.lists(st.tuples(st.text("sgpoa \r\t", min_size=1), st.floats(0, QUIET_SECONDS - 0.01)), max_size=30)
)
def test_typing_that_never_pauses_answers_nothing(scene, bursts):
    shown = scene()
    for text, pause in bursts:
        shown.type(text, after=pause)
    assert shown.answers == []
    assert shown.type("s\r").answers == [("session", "/d/e")]


@pytest.mark.parametrize(
    "text",
    ["yes\r", "ls\rs\r", "s", "so\r", "g\rx\r", "\x1b[0ns\r", "\x1b]ls\r\x1b\\", "\x1b[200~s\r\x1b[201~"],
)
def test_other_words_pastes_and_the_terminals_replies_grant_nothing(scene, text):
    assert scene().type(text).answers == []


def test_arrows_step_the_rule(scene):
    assert scene().type("\x1b[A\x1b[A\rs\r").answers == [("session", "/d")]
    assert scene().type("\x1b[B\rglobal\r\r").answers == [("global", "/d/e/f")]


def test_a_detail_that_is_cut_says_so(scene):
    assert "About 500 more characters are not shown" in scene(detail="x" * 2500).shown


def test_agent_text_is_shown_whole_and_inert(scene):
    hostile = "\x1b]0;x\x07\u202e\r"
    target = "/" + "x" * 2000 + hostile
    shown = scene(target=target, command=hostile, reason=hostile, detail=hostile, program=hostile).shown
    assert "\x1b]0;" not in shown
    assert "\u202e" not in shown
    assert shown.count("x") > 2000
    assert "Scroll up" in shown
