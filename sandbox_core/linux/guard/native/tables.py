"""A policy's clearance tables, in the form that the C code reads."""

import ctypes
import os
import weakref
from collections.abc import Callable

from ....policy.clearance import Clearance, fold
from ....policy.model import Policy
from . import library

_PATH_MAX = 4096
_TABLES: weakref.WeakKeyDictionary[Policy, tuple[Clearance, library.Rules]] = weakref.WeakKeyDictionary()


def tables_for(policy: Policy) -> tuple[Clearance, library.Rules]:
    if (tables := _TABLES.get(policy)) is None:
        clearance = Clearance(policy)
        tables = _TABLES[policy] = (clearance, library.rules_for(clearance))
    return tables


def cleared_below(compiled: ctypes.CDLL, policy: Policy, *folders: str) -> Callable[[str], bool]:
    """Tells whether a path is sure to be allowed. It knows only of those in these folders."""
    clearance, rules = tables_for(policy)
    roots = [(folder, folder, fold(folder)) for folder in folders if clearance.clears(policy, folder)]
    cleared, unused = ctypes.byref(library.cleared(rules, roots, 0)), ctypes.create_string_buffer(_PATH_MAX)
    return lambda path: bool(compiled.sandgate_on_host(cleared, os.fsencode(path), unused))
