"""The guard's memory of allowed folders never disagrees with `decide()`."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandbox_core.linux.guard.creation_cache import CreationCache
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import Fence, FileRules, HostRules
from sandbox_core.policy.model import Policy
from sandbox_core.policy.patterns import PathRule
from sandbox_core.policy.protected import PROTECTED_CHILDREN, PROTECTED_IN_GIT, PROTECTED_NAMES
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Action, Request
from tests.support.policies import ScriptedGatekeeper

FOLDERS = ["/p", "/p/a", "/p/node_modules/a", "/p/.git", "/p/.git/hooks", "/p/.git/modules/a", "/o", "/h"]
FOLDERS += [f"/p/{name}" for name in PROTECTED_CHILDREN]
NAMES = [
    "a",
    "A",
    "b",
    "x.key",
    "x.sample",
    "temp",
    "\u00e9",
    "e\u0301",
    ".git",
    *PROTECTED_NAMES,
    *PROTECTED_IN_GIT,
]
NAMES += [name for names, _ in PROTECTED_CHILDREN.values() for name in names]
ENTRIES = [
    ".",
    "a",
    "./a/b",
    "/o",
    "/o/a",
    "/o/*.key",
    "*.key",
    "\u00e9",
    "./*/b",
    ".git/config",
    "/h/A",
    "~",
]


def rule_sets(deny):
    def parse(texts, fold_case):
        rules = (PathRule.parse(text, "test", base="/p", home="/h", deny=deny) for text in texts)
        return RuleSet(rules, fold_case=deny and fold_case)

    return st.builds(parse, st.lists(st.sampled_from(ENTRIES), max_size=2 if deny else 4), st.booleans())


allows, denies = rule_sets(False), st.one_of(st.just(RuleSet()), rule_sets(True))
files = st.builds(
    FileRules,
    allow_read=allows,
    allow_write=allows,
    deny_read=denies,
    deny_write=denies,
    fences=st.lists(st.builds(Fence, st.just("/p/a"), st.just("test"), writable=allows), max_size=1).map(
        tuple
    ),
    host=st.builds(HostRules, own=denies, secrets=denies, protected=denies, runtime_write=allows),
)


def parsed(*texts, deny=False):
    return RuleSet(PathRule.parse(text, "test", base="/p", home="/h", deny=deny) for text in texts)


@settings(max_examples=settings.default.max_examples // 8)
@example(FileRules(allow_write=parsed("."), deny_write=parsed("./a/b", "*.key", "\u00e9", deny=True)), NAMES)
@given(files, st.permutations(NAMES))
def test_remembered_answers_match_the_policy(files, names):
    policy = Policy("/p", "/h", "/o/temp", files)
    cache = CreationCache(ScriptedGatekeeper(policy), policy)
    paths = [f"{folder}/{name}" for folder in FOLDERS for name in names]
    allowed = {path: decide(policy, Request(Action.WRITE, path)).allowed for path in paths}
    for path in paths * 2:
        assert cache.may_create(path) == allowed[path], path


def test_a_folder_of_ordinary_files_is_not_decided_file_by_file():
    project = RuleSet([PathRule.literal("/p", "test")])
    gatekeeper = ScriptedGatekeeper(Policy("/p", "/h", "/t", FileRules(allow_write=project)))
    cache = CreationCache(gatekeeper, gatekeeper.policy)
    assert all(cache.may_create(f"/p/src/{number}.txt") for number in range(1000))
    assert 0 < len(gatekeeper.checked) < 50
