"""The kernel's side of a seccomp listener."""

import contextlib
import fcntl
import os
import re
import struct

_RECEIVE, _SEND, _IS_VALID = 0xC0502100, 0xC0182101, 0x40082102
_ADD_DESCRIPTOR, _SET_FLAGS = 0x40182103, 0x40082104
_SYNC_WAKE_UP = _CONTINUE = 1
_AT_NUMBER, _AND_SEND = 1, 2
_IMPOSSIBLE_NUMBER = 0x7FFFFFFF
# Before Linux 6.18, a caller that a signal wakes just as its answer comes drops that answer.
# A release number does not tell which older kernels were given the fix.
LOSES_ANSWERS = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [6, 18]

# id, thread, call number and six arguments.
NOTIFICATION = struct.Struct("=QI4xi12x6Q")
_RESPONSE = struct.Struct("=QqiI")
_DESCRIPTOR = struct.Struct("=QIIII")
_ID = struct.Struct("=Q")


class SeccompListener:
    """Every method raises FileNotFoundError if the caller has been killed meanwhile."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        os.set_inheritable(descriptor, False)
        # Linux 6.6 can switch straight between the caller and the guard, which is five times quicker.
        with contextlib.suppress(OSError):  # An older one does not know the request.
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> tuple[int, ...]:
        buffer = bytearray(NOTIFICATION.size)
        fcntl.ioctl(self.descriptor, _RECEIVE, buffer)
        return NOTIFICATION.unpack(buffer)

    def require_waiting(self, call: int) -> None:
        fcntl.ioctl(self.descriptor, _IS_VALID, _ID.pack(call))

    def answer(self, call: int, value: int = 0, error: int = 0) -> None:
        if LOSES_ANSWERS and not error:
            self._shut_out_signals(call)
        fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(call, value, -error, 0))

    def let_through(self, call: int) -> None:
        """Only for a call whose verdict rests on nothing that the command can still change."""
        fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(call, 0, 0, _CONTINUE))

    def give(self, call: int, descriptor: int, flags: int, *, and_answer: bool) -> int:
        """Copy a descriptor into the caller, and return its number there."""
        if LOSES_ANSWERS and and_answer:
            self._shut_out_signals(call)
        request = _DESCRIPTOR.pack(call, _AND_SEND if and_answer else 0, descriptor, 0, flags & os.O_CLOEXEC)
        # With a mutable buffer, the result is the call's own.
        return int(fcntl.ioctl(self.descriptor, _ADD_DESCRIPTOR, bytearray(request)))

    def _shut_out_signals(self, call: int) -> None:
        """Wake the caller for a descriptor that it cannot take. Only a kill ends its next wait."""
        request = _DESCRIPTOR.pack(call, _AT_NUMBER, self.descriptor, _IMPOSSIBLE_NUMBER, 0)
        with contextlib.suppress(OSError):  # EBADF, as intended. If it has gone, the answer finds that out.
            fcntl.ioctl(self.descriptor, _ADD_DESCRIPTOR, request)
