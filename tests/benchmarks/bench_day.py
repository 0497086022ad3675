"""Failures and prompts in a day of ordinary work."""

from tests.benchmarks.day import tally

# These are counts, which a busy machine cannot change.
STRICT = True


def measure():
    return tally.measure()
