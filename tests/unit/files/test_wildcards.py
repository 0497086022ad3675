from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.load.ignore_files import IgnoreFile
from sandbox_core.files.globs import matching
from sandbox_core.files.wildcards import GlobSet
from tests.support.steps import lines_run

PIECES = ["a", "b", "*", "*a", "?", "[ab]", "[!a]", "[a-c]"]
globs = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
deep_globs = st.lists(globs | st.just("**"), min_size=1, max_size=5).map("/".join)


@given(st.lists(globs, min_size=1, max_size=4), st.text("abc\n", min_size=1, max_size=8))
def test_the_last_match_is_the_one_that_fnmatch_finds(patterns, name):
    together = GlobSet([pattern] for pattern in patterns)
    expected = max((n for n, pattern in enumerate(patterns) if fnmatchcase(name, pattern)), default=None)
    assert together.last_match(together.after(together.start, name)) == expected


@given(deep_globs, st.sampled_from(["a", "ab", "a/", "aab/"]))
def test_work_is_linear_in_the_path_whatever_the_pattern(pattern, unit):
    path = unit * 60 + "c"
    rules = IgnoreFile("/p/.hide", pattern.encode())
    allowance = 40 * len(path) + 500
    assert lines_run(lambda: rules.match(f"/p/{path}", False)) < allowance
    finder = GlobSet([pattern.split("/")])
    assert lines_run(lambda: finder.matches(path.split("/"))) < allowance


@given(st.text("[]\\!-a*:", min_size=1, max_size=4))
def test_reading_a_pattern_is_linear_in_it(unit):
    def read():
        try:
            GlobSet([[unit * 100 + "a"]])
        except ValueError as error:
            assert "backwards" in str(error)

    assert lines_run(read) < 40 * 100 * len(unit)


@pytest.mark.parametrize(
    ("line", "name", "ending"),
    [
        ("*a*a*a*a*a*b", "a" * 250, "b"),
        ("*_*_*_*_*.csv", "_" * 250, ".csv"),
        ("*a" * 99 + "b", "a" * 250, "b"),
    ],
)
def test_many_stars_against_a_long_name(line, name, ending):
    rules = IgnoreFile("/p/.hide", line.encode())
    assert rules.match(f"/p/{name}", False) is None
    assert rules.match(f"/p/{name}{ending}", False).text == line
    assert list(matching([name, name + ending], line)) == [name + ending]


@pytest.mark.parametrize(
    ("line", "hidden", "shown"),
    [
        ("key[[:digit:]]", "key1", "keyd]"),
        ("[]x]", "]", "y"),
        ("[a\\]]", "]", "\\"),
        ("[a-]", "-", "b"),
        ("a[b", "a[b", "ab"),
        ("a\\ ", "a ", "a"),
        ("\\!a", "!a", "a"),
        ("a?b", "a\nb", "a/b"),
        ("a[!x]b", "a\udcffb", "a/b"),
    ],
)
def test_classes_and_escapes(line, hidden, shown):
    rules = IgnoreFile("/p/.hide", line.encode())
    assert rules.match(f"/p/{hidden}", False)
    assert not rules.match(f"/p/{shown}", False)
