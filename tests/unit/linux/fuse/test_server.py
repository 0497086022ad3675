"""The server's loop, with the test in the kernel's place at the other end of a socket pair."""

import errno
import itertools
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
import threading
from concurrent.futures import Future

import pytest

from sandbox_core import faults
from sandbox_core.linux.fuse import protocol, server
from sandbox_core.linux.fuse.callers import is_told_to_end
from sandbox_core.linux.fuse.nodes import NodeTable
from sandbox_core.linux.fuse.protocol import ROOT, MountTerms, Op
from sandbox_core.linux.fuse.server import FuseServer, MustWait
from tests.support.world import eventually


class Mount:
    """Both the file system and the kernel. An OPEN waits for each of `answers` in turn."""

    terms = MountTerms(protocol.ASYNC_READ, background_calls=16, max_write=8192, max_call=16384)

    def __init__(self, blocking):
        self.nodes, self.closed, self.answers = NodeTable("/"), False, []
        self.handlers = {
            Op.READ: lambda call: call.body,
            Op.OPEN: lambda call: self._wait(self.answers.pop(0), b""),
            Op.STATFS: lambda call: self.work(),
        }
        self._numbers = itertools.count(1)
        self.kernel, ours = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.kernel.settimeout(30)
        ours.setblocking(blocking)
        self.server = FuseServer("fuse-test", self, ours.fileno(), ours.close)

    def _wait(self, answers, so_far):
        if not answers:
            return so_far
        raise MustWait(answers[0], lambda result: self._wait(answers[1:], so_far + result))

    def close(self):
        self.closed = True

    def send(self, op, body=b"", node=ROOT, thread=0):
        unique = next(self._numbers)
        header = struct.pack("=IIQQIII4x", 40 + len(body), op, unique, node, 0, 0, thread or os.getpid())
        self.kernel.send(header + body)
        return unique

    def reply(self):
        """The call that is answered, its error and its body."""
        message = self.kernel.recv(65536)
        length, error, unique = struct.unpack_from("=IiQ", message)
        assert length == len(message)
        return unique, -error, message[16:]

    def call(self, op, body=b""):
        unique = self.send(op, body)
        answered, *result = self.reply()
        assert answered == unique
        return tuple(result)

    def is_answering(self):
        """Also shows that all that was sent before has been handled, and has had no reply."""
        return self.call(Op.READ, b"echo") == (0, b"echo")

    def hold(self, *answers, thread=0):
        self.answers.append(answers)
        unique = self.send(Op.OPEN, thread=thread)
        assert self.is_answering()
        return unique

    def interrupt(self, unique):
        self.send(Op.INTERRUPT, struct.pack("=Q", unique))
        assert self.is_answering()


@pytest.fixture(params=["blocking", "polled"])
def mount(request):
    faults._seen.clear()
    made = Mount(request.param == "blocking")
    yield made
    made.kernel.close()
    made.server.close()
    assert made.closed


@pytest.fixture
def ending(monkeypatch):
    """The threads that have a fatal signal pending."""
    threads = set()
    monkeypatch.setattr(server, "is_told_to_end", threads.__contains__)
    monkeypatch.setattr(server, "_SIGNAL_POLL_MILLISECONDS", 1)
    return threads


def raising(error):
    def work():
        raise error

    return work


@pytest.mark.parametrize(("offered", "taken"), [(2**32 - 1, 0x41009), (0x21, 1)])
def test_the_greeting_takes_only_what_is_both_wanted_and_offered(mount, offered, taken):
    error, body = mount.call(Op.INIT, struct.pack("=IIII", 7, 45, 131072, offered))
    assert (error, struct.unpack("=IIIIHHIIH34x", body)) == (0, (7, 31, 131072, taken, 16, 12, 8192, 1, 2))


@pytest.mark.parametrize(
    ("error", "number"),
    [
        (PermissionError(errno.EACCES, "no"), errno.EACCES),
        (BrokenPipeError(errno.EPIPE, "not the channel's"), errno.EPIPE),
        (OSError("no number"), errno.EIO),
        (OverflowError(), errno.EINVAL),
    ],
)
def test_a_handlers_ordinary_error_fails_only_its_own_call(mount, error, number):
    mount.work = raising(error)
    assert mount.call(Op.STATFS) == (number, b"")
    assert mount.is_answering()


def test_an_unknown_call_is_not_implemented(mount):
    assert mount.call(Op.SETXATTR) == mount.call(4096) == (errno.ENOSYS, b"")


def test_forgetting_has_no_reply(mount):
    nodes = [mount.nodes.look_up(mount.nodes[ROOT], name, stat.S_IFREG, 1).number for name in "abcc"]
    mount.send(Op.FORGET, struct.pack("=Q", 1), nodes[0])
    mount.send(Op.BATCH_FORGET, struct.pack("=I4xQQQQ", 2, nodes[1], 1, nodes[2], 1))
    assert mount.is_answering()
    assert list(mount.nodes[ROOT].children) == ["c"]


def test_held_calls_take_no_thread_and_go_on_in_any_order(mount):
    threads = set(threading.enumerate())
    held = {mount.hold(answer): answer for answer in (Future() for _ in range(100))}
    assert set(threading.enumerate()) <= threads
    for unique, answer in reversed(held.items()):
        answer.set_result(b"%d" % unique)
        assert mount.reply() == (unique, 0, b"%d" % unique)


def test_a_call_may_wait_any_number_of_times(mount):
    first, *ready = (Future() for _ in range(sys.getrecursionlimit()))
    unique = mount.hold(first, *ready)
    for answer in (*ready, first):
        answer.set_result(b".")
    assert mount.reply() == (unique, 0, b"." * sys.getrecursionlimit())


def test_a_withdrawn_or_failed_question_refuses_and_only_a_failure_is_logged(mount, caplog):
    unique = mount.hold(withdrawn := Future())
    withdrawn.cancel()
    assert (mount.reply(), caplog.text) == ((unique, errno.EACCES, b""), "")
    unique = mount.hold(failed := Future())
    failed.set_exception(ValueError("the queue broke"))
    assert mount.reply() == (unique, errno.EACCES, b"")
    assert "the queue broke" in caplog.text


def test_a_harmless_signal_leaves_a_call_held(mount, ending):
    unique = mount.hold(answer := Future())
    mount.interrupt(unique)
    answer.set_result(b"data")
    assert mount.reply() == (unique, 0, b"data")
    mount.interrupt(unique)


def test_a_caller_that_is_killed_later_is_released_and_its_prompt_withdrawn(mount, ending):
    unique, _ = mount.hold(answer := Future(), thread=7), mount.hold(other := Future(), thread=8)
    mount.interrupt(unique)
    ending.add(7)
    assert mount.reply() == (unique, errno.EINTR, b"")
    assert answer.cancelled() and not other.done()
    assert mount.is_answering()


def test_an_interrupted_caller_is_still_watched_when_it_waits_again(mount, ending):
    first, second = Future(), Future()
    unique = mount.hold(first, second, thread=7)
    mount.interrupt(unique)
    first.set_result(b"")
    # The first may overtake the answer.
    assert mount.is_answering() and mount.is_answering()
    ending.add(7)
    assert mount.reply() == (unique, errno.EINTR, b"")
    assert second.cancelled()


@pytest.mark.parametrize("ends", ["kernel", "server"])
def test_an_ordinary_end_withdraws_every_prompt_and_logs_nothing(mount, caplog, ends):
    mount.hold(answer := Future())
    getattr(mount, ends).close()
    eventually(lambda: not mount.server.running)
    assert (answer.cancelled(), mount.closed, caplog.text) == (True, True, "")


def test_a_fault_is_logged_and_ends_the_mount(mount, caplog):
    mount.hold(answer := Future())
    mount.work = raising(KeyError("no such handle"))
    mount.send(Op.STATFS)
    assert mount.kernel.recv(1) == b""
    mount.server.close()
    assert (answer.cancelled(), mount.closed, mount.server.running) == (True, True, False)
    assert "no such handle" in caplog.text


def test_the_servers_thread_has_no_capabilities(mount):
    def work():
        with open("/proc/thread-self/status", "rb") as status:
            return status.read()

    mount.work = work
    assert b"CapPrm:\t0000000000000000\nCapEff:\t0000000000000000" in mount.call(Op.STATFS)[1]


def test_only_a_signal_that_ends_a_process_counts():
    with subprocess.Popen(["sh", "-c", "trap : USR1 TERM; kill -STOP $$"]) as process:
        try:
            # It is stopped, so its signals stay pending, as those of a held caller do.
            os.waitpid(process.pid, os.WUNTRACED)
            os.kill(process.pid, signal.SIGUSR1)
            assert not is_told_to_end(process.pid)
            os.kill(process.pid, signal.SIGTERM)
            assert is_told_to_end(process.pid)
        finally:
            process.kill()
    assert is_told_to_end(process.pid)
