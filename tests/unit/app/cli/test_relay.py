"""macOS revokes a pty when its session's leader exits: what was open on it is no terminal any more."""

import contextlib
import os
import threading
from types import SimpleNamespace

import pytest

from sandbox_core.session.commands import streams
from sandgate_app.cli.terminal.relay import PtyRelay


@pytest.fixture
def revoked():
    window, terminal = os.openpty()
    saved = os.dup(0)
    os.dup2(terminal, 0)
    try:
        relay = PtyRelay()
    finally:
        os.dup2(saved, 0)
    os.write(relay.descriptors[0], b"last words")
    # With its last slave gone, the master also stops working.
    with open(os.devnull) as dead:
        os.dup2(dead.fileno(), relay.descriptors[0])
    yield relay, window
    relay.handed_over()
    relay.finish_pipes()
    for descriptor in (window, terminal, saved, relay.master, relay.descriptors[0]):
        os.close(descriptor)


def test_the_relay_outlasts_its_pty(revoked):
    relay, window = revoked
    relay.follow_mode()
    relay.drain()
    assert os.read(window, 100) == b"last words"
    relay.typed = b"too late"
    relay.write_keys()
    relay.resize()
    relay.ask_for_redraw()
    relay.close()
    assert not relay.terminal.raw


def test_a_rerun_gets_the_terminal_back(monkeypatch):
    monkeypatch.setattr(streams, "sys", SimpleNamespace(platform="darwin"))
    master, slave = os.openpty()
    call = SimpleNamespace(
        descriptors=[slave] * 3, cancelled=threading.Event(), on_cancel=lambda _: contextlib.nullcontext()
    )
    first = streams.Streams(call, keep_errors=False)
    first.started()
    with open(os.devnull) as dead:
        os.dup2(dead.fileno(), slave)
    first.finish()
    os.write(slave, b"again")
    assert os.read(master, 100) == b"again"
    os.close(master)
    os.close(slave)
