import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.errors import UsageError
from sandbox_core.policy.patterns import PathRule, as_entry, parents
from sandbox_core.policy.rule_set import RuleSet


def rule(text, deny=False, base="/p"):
    return PathRule.parse(text, "test", base=base, home="/home/u", deny=deny)


@pytest.mark.parametrize(
    ("entry", "path", "covered"),
    [
        (".", "/p/a/b", True),
        (".", "/pp", False),
        ("src/", "/p/src/a", True),
        ("../shared", "/shared/a", True),
        ("~", "/home/u/a", True),
        ("$HOME/a", "/home/u/a", True),
        ("${HOME}/a/", "/home/u/a/b", True),
        ("~other", "/p/~other", True),
        ("/", "/anything", True),
        ("//a//b/", "/a/b", True),
        ("*.pem", "/p/deep/er/a.pem", True),
        ("*.pem", "/p/a.pem/inside", True),
        ("*.pem", "/p/a.pem.txt", False),
        ("*.pem", "/elsewhere/a.pem", False),
        ("**/.env", "/p/.env", True),
        ("**/.env", "/p/a/b/.env", True),
        ("**/.env", "/p/a.env", False),
        ("a/**/b", "/p/a/b", True),
        ("a/**/b", "/p/a/x/y/b", True),
        ("a/**/b", "/p/ab", False),
        ("secrets/**", "/p/secrets", True),
        (".pi/*", "/p/.pi", False),
        (".pi/*", "/p/.pi/x", True),
        ("pages/[slug]", "/p/pages/[slug]/x", True),
        ("pages/[slug]", "/p/pages/s", False),
        ("what?", "/p/whatx", False),
        (r"a\*b", "/p/a*b", True),
        (r"a\*b", "/p/axb", False),
    ],
)
def test_what_an_entry_covers(entry, path, covered):
    assert rule(entry).covers(path) is covered


def test_a_bare_name_floats_only_in_a_deny_list():
    assert rule(".env", deny=True).covers("/p/a/.env")
    assert rule(".terraform/", deny=True).covers("/p/a/.terraform/x")
    assert not rule(".env").covers("/p/a/.env")
    assert not rule("./.env", deny=True).covers("/p/a/.env")
    assert not rule(".env", deny=True).covers("/other/.env")


def test_a_star_in_the_projects_own_path_is_plain():
    assert rule("*.pem", base="/a*").covers("/a*/x.pem")
    assert not rule("*.pem", base="/a*").covers("/ab/x.pem")


@pytest.mark.parametrize("entry", ["", "  ", "a\0b", "x" * 5000])
def test_a_senseless_entry_is_refused(entry):
    with pytest.raises(UsageError, match="characters"):
        rule(entry)


@pytest.mark.parametrize("entry_form", ["NFC", "NFD"])
@pytest.mark.parametrize("path_form", ["NFC", "NFD"])
@pytest.mark.parametrize("entry", ["./clé", "clé*"])
def test_accents_match_in_either_form(entry, entry_form, path_form):
    rules = RuleSet([rule(unicodedata.normalize(entry_form, entry), deny=True)])
    assert rules.match(unicodedata.normalize(path_form, "/p/clé"))


def test_case_is_folded_only_on_request():
    assert RuleSet([rule("*.pem")], fold_case=True).match("/P/A.PEM")
    assert not RuleSet([rule("*.pem")]).match("/p/A.PEM")


def test_many_stars_do_not_backtrack():
    assert not rule("*a" * 500 + "b").covers("/p/" + "a" * 4000)


names = st.text("ab.", min_size=1, max_size=3).filter(lambda name: name not in (".", ".."))
paths = st.lists(names, min_size=1, max_size=5).map(lambda parts: "/p/" + "/".join(parts))
SEGMENTS = ["**", "*", "a", "b", "ab", "*a", "*ab", "b*", "aa*", "a*b", "*b*", "*a*b"]
globs = st.lists(st.sampled_from(SEGMENTS), min_size=1, max_size=4).map("/".join)


def by_regex(glob, path):
    segments = glob.split("/")
    while segments[-1:] == ["**"]:
        segments.pop()
    parts = ["(/.*)?" if s == "**" else "/" + re.escape(s).replace(r"\*", ".*") for s in segments]
    return re.fullmatch("/p" + "".join(parts) + "(/.*)?", path) is not None


@given(globs, paths)
def test_globs_agree_with_a_regular_expression(glob, path):
    assert rule(glob).covers(path) == by_regex(glob, path)


@given(st.randoms(use_true_random=True), paths)
def test_the_index_finds_what_trying_every_rule_finds(random, path):
    lengths = random.choices(range(1, 5), k=random.randint(30, 60))
    rules = [rule("/".join(random.choices(SEGMENTS, k=length))) for length in lengths]
    assert set(RuleSet(rules).matches(path)) == {one for one in rules if one.covers(path)}


@given(
    st.lists(st.text("a*\\[]~$ ", min_size=1, max_size=4), min_size=1, max_size=3),
    st.sampled_from(["/p", "/home/u", ""]),
)
def test_a_proposed_entry_means_exactly_its_path(parts, start):
    path = start + "/" + "/".join(parts)
    parsed = rule(as_entry(path, project="/p", home="/home/u"))
    assert (parsed.anchor, parsed.pieces) == (path, ())


@given(st.text(max_size=30), st.booleans())
def test_any_text_is_an_entry_or_a_clear_error(text, deny):
    try:
        parsed = rule(text, deny)
    except UsageError:
        assert not text.strip() or "\0" in text
    else:
        assert parents(parsed.anchor)[-1:] in ([], ["/"])
        assert RuleSet([parsed]).below(parsed.anchor) == [parsed]
