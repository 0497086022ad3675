"""Loading the compiled fast path. The structures are those of `guard.h`."""

import ctypes
import importlib.util
import os
from collections.abc import Iterable, Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache

from ....checks import Check
from ....policy.clearance import Clearance

NAME = "Fast path"
WITHOUT_VARIABLE = "SANDGATE_WITHOUT"

_SIGNATURES = {
    "sandgate_group_size": (c_size_t, []),
    "sandgate_group_init": (None, [c_void_p]),
    "sandgate_group_lock": (None, [c_void_p, c_bool]),
    "sandgate_group_unlock": (None, [c_void_p]),
    "sandgate_group_epoch": (c_uint64, [c_void_p, c_uint64]),
    "sandgate_guard_new": (c_void_p, [c_int, c_int, c_void_p, c_bool]),
    "sandgate_guard_free": (None, [c_void_p]),
    "sandgate_guard_record": (None, [c_void_p, c_void_p]),
    "sandgate_serve": (c_int, [c_void_p, c_void_p, c_int, c_void_p]),
    "sandgate_on_host": (c_bool, [c_void_p, c_char_p, c_char_p]),
}


class _Strings(ctypes.Structure):
    _fields_ = (("items", POINTER(c_char_p)), ("count", c_size_t))


class Rules(ctypes.Structure):
    _fields_ = tuple((name, _Strings) for name in ("names", "anchors", "passages", "globs"))


class _Root(ctypes.Structure):
    _fields_ = (("inside", c_char_p), ("host", c_char_p), ("folded", c_char_p))


class Cleared(ctypes.Structure):
    _fields_ = (
        ("rules", POINTER(Rules)),
        ("roots", POINTER(_Root)),
        ("count", c_size_t),
        ("epoch", c_uint64),
    )


def rules_for(clearance: Clearance) -> Rules:
    """ctypes keeps alive whatever a structure points to."""

    def strings(texts: Iterable[bytes]) -> _Strings:
        items = list(texts)
        return _Strings((c_char_p * len(items))(*items), len(items))

    sets = (clearance.names, clearance.anchors, clearance.passages)
    globs = (os.fsencode(text) for pair in clearance.globs for text in pair)
    return Rules(*(strings(sorted(map(os.fsencode, texts))) for texts in sets), strings(globs))


def cleared(rules: Rules, roots: Sequence[tuple[str, str, str]], epoch: int) -> Cleared:
    packed = (_Root * len(roots))(*(_Root(*map(os.fsencode, root)) for root in roots))
    return Cleared(ctypes.pointer(rules), packed, len(roots), epoch)


@cache
def _load() -> ctypes.CDLL | None:
    if not (spec := importlib.util.find_spec(f"{__package__}._compiled")):
        return None
    try:
        library = ctypes.CDLL(spec.origin)
    except OSError:  # It was built for another C library.
        return None
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def load(environ: Mapping[str, str]) -> ctypes.CDLL | None:
    """None if it was not built, cannot be loaded, or is switched off."""
    return None if _is_switched_off(environ) else _load()


def check(environ: Mapping[str, str]) -> Check:
    if load(environ):
        return Check(NAME, True, "Native: plain writes are checked in C.", required=False)
    slow = "Python: the same rules hold, but creating files is several times slower."
    if _is_switched_off(environ):
        return Check(NAME, False, slow, f"Take `native` out of {WITHOUT_VARIABLE}.", required=False)
    fix = "Install a C compiler (Debian: build-essential), and then install Sandgate again."
    return Check(NAME, False, slow, fix, required=False)


def _is_switched_off(environ: Mapping[str, str]) -> bool:
    return "native" in map(str.strip, environ.get(WITHOUT_VARIABLE, "").split(","))
