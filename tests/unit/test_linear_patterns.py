"""No regular expression in the source takes more than linear time. Steps are counted, not seconds."""

import fnmatch
import itertools
import os
import random
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_core.policy.patterns import PathRule
from tests.support.backtracking import Model, expressions
from tests.support.steps import lines_run
from tests.support.world import REPOSITORY

FUZZING = os.environ.get("SANDGATE_HYPOTHESIS_PROFILE") == "fuzz"
RANDOM_TEXTS = 400 if FUZZING else 25
COMMON = ["a", "A", "1", " ", "\n", "/", "."]
REPEATS = 12


@pytest.fixture(autouse=True)
def deep_stack():
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(100_000)
    yield
    sys.setrecursionlimit(usual)


def slow_text(pattern, how):
    """A start, a unit and an end for which each further run of the unit costs more than the last."""
    model = Model(pattern)
    if not model.unbounded:
        return None
    words = list(dict.fromkeys([*COMMON, *model.words]))
    draw = random.Random(None if FUZZING else 0)

    def some(least, most):
        return "".join(draw.choices(words, k=draw.randint(least, most)))

    shapes = [("", word, "\0\n\0") for word in words]
    shapes += [(some(0, 3), some(1, 3), draw.choice(["", "\0\n\0", *words])) for _ in range(RANDOM_TEXTS)]
    for text in filter(None, (model.example(draw) for _ in range(RANDOM_TEXTS))):
        first, last = sorted(draw.sample(range(len(text) + 1), 2))
        shapes.append((text[:first], text[first:last], draw.choice(["", "\0\n\0"])))
    for start, unit, end in dict.fromkeys(shapes):
        try:
            a, b, c = (model.steps(start + unit * REPEATS * n + end, how, 500_000) for n in (1, 2, 3))
        except OverflowError:
            return start, unit, end
        if c - b > 1.2 * (b - a) + REPEATS:
            return start, unit, end
    return None


@pytest.mark.parametrize(
    ("source", "how", "linear"),
    [
        (r"(a+)+b", "match", False),
        (r"a*a*b", "match", False),
        (r"\s+$", "search", False),
        (r"\{.*\}", "search", False),
        (r"\s+$", "match", True),
        (r"(?<!\s)\s++$", "search", True),
        (r"(?>a*)a*b", "match", True),
    ],
)
def test_the_model_tells_slow_from_linear(source, how, linear):
    assert (slow_text(re.compile(source), how) is None) == linear


def test_every_expression_in_the_source_is_linear():
    found = list(expressions())
    assert len(found) > 100
    slow = [(*each, text) for each in found if (text := slow_text(*each[1:]))]
    assert not slow, "\n".join(map(ascii, slow))


@settings(max_examples=15)
@given(st.text("ab*", min_size=1, max_size=10))
def test_patterns_for_tools_and_variables_are_linear(pattern):
    model = Model(re.compile(fnmatch.translate(pattern)))
    for unit in ("a", "ab"):
        text = unit * 100 + "c"
        assert model.steps(text, "match", 500_000) <= 3 * len(text) * len(pattern)


@given(st.lists(st.sampled_from(["a", "*", "/", "**/"]), min_size=1, max_size=12).map("".join))
def test_a_path_entry_searches_once_for_each_wildcard(entry):
    rule = PathRule.parse(entry, "", base="/p", home="/h", deny=True)
    assert lines_run(lambda: rule.covers("/p/" + "aa/" * 500 + "b")) < 20 + 6 * len(rule.pieces)


def test_every_expression_in_the_javascript_is_linear():
    scripts = (path.read_text() for path in (REPOSITORY / "sandbox_core").rglob("*.js"))
    literal = re.compile(r"\.(?:match|replace|replaceAll|split)\(/((?:\\.|[^/\\\n])+)/([a-z]*)")
    found = list(itertools.chain.from_iterable(map(literal.findall, scripts)))
    assert len(found) >= 5
    for source, flags in found:
        assert not slow_text(re.compile(source, re.DOTALL if "s" in flags else 0), "search"), source
