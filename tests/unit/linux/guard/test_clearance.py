"""Whatever the native fast path takes for itself, `decide()` allows."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.load.ignore_files import IgnoreFile
from sandbox_core.linux.guard.native import library
from sandbox_core.linux.guard.native.tables import cleared_below
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import Fence, FileRules, HostRules
from sandbox_core.policy.model import Policy
from sandbox_core.policy.patterns import PathRule, parents
from sandbox_core.policy.protected import PROTECTED_CHILDREN, PROTECTED_IN_GIT, STAGING_SUFFIX, TRIGGERS
from sandbox_core.policy.protected_names import HOOK_SETTINGS_AT_TOP
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Action, Level, Request

pytestmark = pytest.mark.native

KINDS = [{"folder": folder, "subtree": subtree} for folder in (False, True) for subtree in (False, True)]
KINDS += [{"folder": True, "new_folder": True}]
# fmt: off
PLAIN = ["a", "b", "hooks", "x.key", "first", "keys", "\u00e9", "e\u0301", "temp", "\x01", ".config"]
GITS = [".git", "objects", "refs", "heads", "logs", "modules", "worktrees", "x.sample", *PROTECTED_IN_GIT]
ENTRIES = [
    ".", "a", "./a/b", "./hooks", "/o", "/o/a", "/o/*", "/o/*.key", "./*.key", "*.key", "./fi*", "./*/b",
    "\u00e9", "*J*", "**/a./*", "./a.*", "**/\ufb01rst", ".git/config", "./.claude/skills", "/h/A", "~",
    "~/keys", "/o/\x01", "/o/*\x01", "./.config/lefthook.yml",
]
LINES = [
    "a", "/b", "a/b", "*.key", "keys/", "**/hooks/**", "a/**/b", "[ab]", "[!a]irst", "f?rst", "x.[k]e[xy]",
    "[]a]", "[[:alpha:]]eys", "\\first", "FIRST", "\u00e9", "\ufb01rst", "a.", "!a", "!*.key", "*", "a]b",
]
# fmt: on
PROTECTED = [
    *sorted(TRIGGERS),
    *HOOK_SETTINGS_AT_TOP,
    *(f"{name}/{child}" for name, (children, _) in PROTECTED_CHILDREN.items() for child in children),
    *(f"{git}/{name}" for git in (".git", "git~1", ".git/modules/a") for name in PROTECTED_IN_GIT),
]
# All that some volume takes for the same name.
SPELLINGS = [
    str.upper,
    lambda name: f"{name}.",
    lambda name: f"{name[0]}\u200d{name[1:]}",
    lambda name: name.replace("fi", "\ufb01").replace("k", "\u212a").replace("s", "\u017f"),
    lambda name: name.replace("i", "\u0131"),
    lambda name: name + STAGING_SUFFIX,
]


def parsed(*texts, deny=False, **options):
    rules = (PathRule.parse(text, "test", base="/p", home="/h", deny=deny) for text in texts)
    return RuleSet(rules, **options)


def ignoring(*lines, fold_case=False):
    return (IgnoreFile("/p/.hide", "\n".join(lines).encode(), fold_case),)


PROJECT = FileRules(allow_write=parsed("."))
entries = st.lists(st.sampled_from(ENTRIES), max_size=2)
volumes = st.sampled_from([{}, {"fold_case": True}, {"ignores_case": lambda path: True}])
allows = entries.map(lambda texts: parsed(*texts))
denies = st.just(RuleSet()) | st.builds(lambda texts, on: parsed(*texts, deny=True, **on), entries, volumes)
built_in = st.just(RuleSet()) | entries.map(lambda texts: parsed(*texts, fold_case=True))
lines = st.lists(st.sampled_from(LINES), max_size=3)
files = st.builds(
    FileRules,
    allow_read=allows,
    allow_write=entries.map(lambda texts: parsed(".", *texts)),
    deny_read=denies,
    deny_write=denies,
    fences=st.just(()) | st.tuples(st.builds(Fence, st.just("/p/a"), st.just("test"), writable=allows)),
    ignores=st.just(()) | st.builds(lambda some, on: ignoring(*some, fold_case=on), lines, st.booleans()),
    # Hooks that have moved are among `protected`, and secrets that have moved among `secrets`.
    host=st.builds(HostRules, own=built_in, secrets=built_in, protected=built_in, runtime_write=allows),
)
names = st.sampled_from(PLAIN) | st.sampled_from([*GITS, "node_modules"]) | st.sampled_from(PROTECTED)
spelled = names | st.builds(lambda name, spell: spell(name), names, st.sampled_from(SPELLINGS))


def matcher(policy, folders):
    """The C code's answer for a path, with each of these folders cleared if it can be."""
    if not (compiled := library.load({})):
        pytest.skip("The fast path was not built. Run `make setup`.")
    return cleared_below(compiled, policy, *folders)


def wrongly_taken(policy, paths):
    folders = sorted({parent for path in paths for parent in parents(path)[:-1]}, key=len)
    # The deepest root counts, so the widest must be tried without the others too.
    matchers = matcher(policy, folders), matcher(policy, ["/p", "/o", "/h"])
    for path in (path for path in paths if any(takes(path) for takes in matchers)):
        requests = [Request(Action.READ, path), *(Request(Action.WRITE, path, **kind) for kind in KINDS)]
        if not all(decide(policy, request).allowed for request in requests):
            yield path


@given(files, st.sampled_from([*[Level.WRITE] * 5, Level.READ]), st.lists(spelled, min_size=4, max_size=4))
def test_what_it_takes_is_allowed_in_every_way(files, level, drawn):
    policy = Policy("/p", "/h", "/o/temp", files, level=level)
    folders = ["/p", "/p/a", "/o", "/h", f"/p/{drawn[0]}", f"/p/{drawn[1]}/{drawn[2]}"]
    paths = [f"{folder}/{name}" for folder in folders for name in (*drawn, *PLAIN, "X.KEY")]
    assert list(wrongly_taken(policy, paths)) == []


@pytest.mark.parametrize("spell", [str, *SPELLINGS])
def test_no_spelling_of_a_protected_name_is_taken(spell):
    host = HostRules(protected=parsed(*HOOK_SETTINGS_AT_TOP, fold_case=True))
    policy = Policy("/p", "/h", "/t", replace(PROJECT, host=host))
    spellings = ["/".join(map(spell, name.split("/"))) for name in PROTECTED]
    paths = [f"/p/{name}{below}" for name in spellings for below in ("", "/x")]
    assert list(wrongly_taken(policy, paths)) == []


@pytest.mark.parametrize("fold_case", [False, True])
@pytest.mark.parametrize("line", LINES)
def test_nothing_that_an_ignore_file_hides_is_taken(line, fold_case):
    policy = Policy("/p", "/h", "/t", replace(PROJECT, ignores=ignoring(line, fold_case=fold_case)))
    paths = [
        f"/p/{one}{two}" for one in (*PLAIN, ".hide", "a.", "a]b") for two in ("", "/b", "/c/b", "/KEYS")
    ]
    assert list(wrongly_taken(policy, paths)) == []


def test_nothing_is_taken_that_a_dropped_line_hides_until_the_edit_is_trusted():
    (file,) = ignores = ignoring("other")
    file.keep([("*.key",)])
    policy = Policy("/p", "/h", "/t", replace(PROJECT, ignores=ignores))
    assert not decide(policy, Request(Action.WRITE, "/p/a/x.key")).allowed
    assert list(wrongly_taken(policy, ["/p/a/x.key"])) == []


@pytest.mark.parametrize(
    ("rules", "path"),
    [
        ({"allow_read": parsed("./*.key"), "deny_write": parsed("./*.key", deny=True)}, "/p/x.key"),
        ({"allow_write": parsed("/o/\x01")}, "/o/other"),
        ({"deny_write": parsed("**/folder./*y", deny=True)}, "/p/folder./key"),
        ({"deny_write": parsed("**/longJ*y", deny=True, fold_case=True)}, "/p/longJ\u030c/key"),
    ],
)
def test_a_rule_that_is_easy_to_overlook_still_holds(rules, path):
    policy = Policy("/p", "/h", "/t", replace(PROJECT, **rules))
    assert not decide(policy, Request(Action.WRITE, path)).allowed
    assert list(wrongly_taken(policy, [path])) == []


@pytest.mark.parametrize(
    ("path", "taken"),
    [
        ("/p/src/a/b.txt", True),
        ("/p/.venv/lib/config", True),
        ("/p/node_modules/.pnpm/a/hooks/b.js", True),
        ("/p/.git/objects/ab/cd", True),
        ("/p/.git/config", False),
        ("/p/src/a.PEM", False),
        ("/p/secret-one", False),
        ("/p/src/private/x", False),
        ("/p/src/../../etc/x", False),
        ("/p/src//x", False),
        ("/p/src/", False),
        ("/project/x", False),
        ("/p", False),
        pytest.param("/p/" + "x/" * 3000, False, id="too long"),
    ],
)
def test_it_takes_ordinary_work_and_no_roundabout_path(path, taken):
    denied = parsed("*.pem", "./secret*", deny=True)
    policy = Policy("/p", "/h", "/t", replace(PROJECT, deny_write=denied, ignores=ignoring("private/", "p")))
    assert matcher(policy, ["/p", "/p/.git", "/p/.git/objects"])(path) is taken
