"""The quick way to start a command, where `spawn.c` was compiled. It knows only how to succeed.

Whatever it cannot start is left to a fork and `child.become()`, which also words the error.
"""

import contextlib
import ctypes
import os
import select
from ctypes import POINTER, c_char_p, c_int, c_uint64
from importlib.machinery import EXTENSION_SUFFIXES

from ...start.child import Order, candidates


class _Start(ctypes.Structure):
    _fields_ = (
        *((name, POINTER(c_char_p)) for name in ("programs", "argv", "env")),
        ("cwd", c_char_p),
        ("limits", POINTER(c_uint64)),
        ("limit_count", c_int),
        ("unannounced", c_int),
        ("umask", c_int),
        ("streams", c_int * 3),
        ("failed", c_int),
    )


def _load() -> ctypes.CDLL | None:
    for suffix in EXTENSION_SUFFIXES:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(f"{os.path.dirname(__file__)}/_spawn{suffix}")
    return None


# Now, since no sandbox shows the file.
_LIBRARY = _load()


def can_start(order: Order) -> bool:
    return _LIBRARY is not None and order.terminal is None and not order.cgroups


class Spawn:
    """Keep it until it has `settled()`: up to then the child uses its memory."""

    def __init__(self, order: Order, *, in_bound_folder: bool) -> None:
        assert _LIBRARY
        self.order = order
        self.signals: list[int] = []
        limits = [number for kind, limit in order.limits.items() for number in (kind, *limit)]
        self._start = _Start(
            _strings(candidates(order)),
            _strings(order.argv),
            _strings([b"%s=%s" % variable for variable in order.env.items()]),
            order.cwd,
            (c_uint64 * len(limits))(*limits),
            len(order.limits),
            in_bound_folder,
            order.umask,
            tuple(order.streams),
        )
        # The child's end closes when it runs its program, or exits.
        self.pipe, childs_end = os.pipe()
        # Negative if there is no child.
        self.pid: int = _LIBRARY.sandgate_spawn(ctypes.byref(self._start))
        os.close(childs_end)

    def settled(self) -> bool:
        events = select.poll()
        events.register(self.pipe, select.POLLIN)
        return bool(events.poll(0))

    @property
    def failed(self) -> bool:
        return self.pid < 0 or bool(self._start.failed)


def _strings(texts: list[bytes]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * (len(texts) + 1))(*texts)
