"""The launcher: it joins the session's namespaces, and forks whatever must start inside them."""

import gc
import marshal
import os
import signal
import socket
from functools import partial

from ....linux import syscalls
from ...start.child import reset_signals
from . import keeper, mounts, namespaces, relay, replacing
from .channel import (
    CLOSED,
    DONE,
    FAILED,
    MAKE_GROUP,
    MAKE_KEEPER,
    MAKE_SANDBOX,
    MAKE_SOCKET,
    NAMESPACE_FAILED,
    PROBE,
    REPLACE_MOUNT,
    Channel,
    close_all,
)
from .forking import SetupStep, die_with_parent, fork, report

_SOCK_DIAG = 4


def main() -> None:
    """Standard input is the channel. Its first message brings the namespaces."""
    channel = Channel(os.dup(0))
    os.dup2(1, 0)
    reset_signals()
    _, _, to_join = channel.receive()
    try:
        with SetupStep("joining the namespaces that bubblewrap made", NAMESPACE_FAILED):
            for namespace in to_join:
                syscalls.setns(namespace)
    except OSError as error:
        report(channel, error)
        return
    close_all(to_join)
    die_with_parent()
    syscalls.prctl(syscalls.PR_SET_CHILD_SUBREAPER, 1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # A collection in a fork would copy every page that it visits.
    gc.freeze()
    channel.send(DONE)
    _serve(channel)


def _serve(channel: Channel) -> None:
    while True:
        kind, data, descriptors = channel.receive()
        if kind == CLOSED:
            return
        if kind == MAKE_SOCKET:
            _make_socket(channel, int(data))
            continue
        theirs = Channel(descriptors.pop(0))
        try:
            fork(partial(_work, kind, channel, theirs, descriptors), theirs)
        except OSError as error:
            report(theirs, error)
        theirs.close()
        close_all(descriptors)


def _make_socket(channel: Channel, family: int) -> None:
    try:
        kind = (socket.SOCK_DGRAM, _SOCK_DIAG) if family == socket.AF_NETLINK else (socket.SOCK_STREAM, 0)
        made = socket.socket(family, *kind)
    except OSError as error:
        channel.send(FAILED, b"%d" % (error.errno or 0))
        return
    with made:
        channel.send(DONE, descriptors=[made.fileno()])


def _work(kind: bytes, launchers: Channel, channel: Channel, descriptors: list[int]) -> None:
    launchers.close()
    sent, data, _ = channel.receive()
    if sent == CLOSED:
        return
    job = marshal.loads(data)
    if kind == MAKE_SANDBOX:
        relay.main(channel, descriptors[0], descriptors[1:], job)
    elif kind == MAKE_KEEPER:
        keeper.main(channel)
    elif kind == MAKE_GROUP:
        if made := namespaces.make(channel, job["bubblewrap"], job["arguments"], ("user", "ipc", "mnt")):
            channel.send(DONE, descriptors=made)
    elif kind == PROBE:
        relay.probe(channel, job["mirror"])
    elif kind == REPLACE_MOUNT:
        replaced = replacing.replace(job, *descriptors)
        channel.send(DONE, b"+" * replaced)
    else:
        mounts.attach(job["binds"], *descriptors)
        for point in job["writable"]:
            mounts.make_writable(point)
        channel.send(DONE)
