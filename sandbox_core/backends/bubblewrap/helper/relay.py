"""The process that mounts one sandbox's mirror of the host, and passes FUSE messages to the gate.

The session must not hold the FUSE device itself. If it were killed while one of its own threads
waited on the mirror, that thread would wait for the device to close, and the device for the thread.
"""

import os
import select
import socket
import stat
from functools import partial

from . import init, mounts
from .channel import DONE, Channel, close_all
from .forking import describe, fork, fork_as_process_1

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_REQUEST_BYTES = 16 * 1024
MAX_READ_BYTES = 128 * 1024


def main(channel: Channel, gate_descriptor: int, shared: list[int], job: "dict[str, Any]") -> None:
    """`shared` is for init."""
    gate_socket = socket.socket(fileno=gate_descriptor)
    mounts.leave_host()
    device = _mount_gate(job["mirror"]) if job["gated"] else None
    if device is None:
        _mount_placeholders(job["mirror"], job["placeholders"], job["links"])
    fork(partial(_become_init, channel, gate_socket, device, shared, job), channel)
    close_all(shared)
    channel.close()
    if device is None:
        gate_socket.recv(1)
    else:
        _relay(device, gate_socket)


def probe(channel: Channel, mirror: str) -> None:
    """Try what a sandbox needs of the kernel. DONE comes with the reason why FUSE failed, if it did."""

    def as_process_1() -> None:
        mounts.mount("proc", "/proc")
        mounts.try_binding()
        try:
            _mount_gate(mirror)
        except OSError as error:
            channel.send(DONE, describe(error))
        else:
            channel.send(DONE)

    mounts.leave_host()
    fork_as_process_1(as_process_1, channel)
    channel.receive()


def _become_init(
    channel: Channel, gate_socket: socket.socket, device: int | None, shared: list[int], job: "dict[str, Any]"
) -> None:
    gate_socket.close()
    if device is not None:
        os.close(device)
    init.main(channel, shared, job)


def _mount_gate(point: str) -> int:
    device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
    owner = f"user_id={os.getuid()},group_id={os.getgid()}"
    mounts.mount("fuse", point, f"fd={device},rootmode={stat.S_IFDIR:o},{owner},max_read={MAX_READ_BYTES}")
    return device


def _mount_placeholders(
    point: str, placeholders: list[tuple[str, int]], links: list[tuple[str, str]]
) -> None:
    """Without FUSE the mirror is a tmpfs, with only mount points, symlinks and blanks in it."""
    mounts.mount("tmpfs", point, "mode=755")
    os.umask(0)
    for path, mode in placeholders:
        if stat.S_ISDIR(mode):
            os.mkdir(point + path, stat.S_IMODE(mode))
        else:
            os.mknod(point + path, mode)
    for path, target in links:
        os.symlink(target, point + path)
    mounts.freeze(point)


def _relay(device: int, gate_socket: socket.socket) -> None:
    """Replies are always taken, so the gate never waits on us. Requests wait in the kernel."""
    gate_socket.setblocking(False)
    reply = memoryview(bytearray(MAX_READ_BYTES + 4096))
    flowing, stalled = select.poll(), select.poll()
    flowing.register(device, select.POLLIN)
    flowing.register(gate_socket, select.POLLIN)
    stalled.register(gate_socket, select.POLLIN | select.POLLOUT)
    request = b""
    while True:
        for descriptor, events in (stalled if request else flowing).poll():
            try:
                if descriptor == device:
                    request = os.read(device, MAX_REQUEST_BYTES)
                elif events != select.POLLOUT:
                    if not (size := gate_socket.recv_into(reply)):
                        return
                    os.write(device, reply[:size])
                if request:
                    gate_socket.send(request, socket.MSG_NOSIGNAL)
                    request = b""
            except (BlockingIOError, FileNotFoundError):
                continue  # ENOENT: the caller has given up
