"""Counting work, so that a test of growth needs no clock."""

import gc
import sys


def lines_run(action):
    """How many lines of Python `action` runs."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    gc.disable()  # a collection would run the lines of finalizers
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
        gc.enable()
    return count
