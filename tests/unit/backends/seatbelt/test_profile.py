"""The generated profile, run through a model of Seatbelt, against `decide()`."""

import unicodedata
from dataclasses import replace

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from sandbox_core.backends.seatbelt.profile import Launch, compile_profile
from sandbox_core.errors import BackendError
from sandbox_core.policy.decide import decide
from sandbox_core.policy.file_rules import Fence, FileRules, HostRules
from sandbox_core.policy.model import NetworkRules, Policy
from sandbox_core.policy.patterns import PathRule, parents
from sandbox_core.policy.rule_set import RuleSet
from sandbox_core.policy.types import Action, Entry, Ground, Level, NetworkMode, Quiet, Request
from tests.support.seatbelt import Sandbox, parse

# Each example compiles a profile. `make fuzz` raises the number.
FEWER = settings(max_examples=settings.default.max_examples // 4)
HOME, PROJECT, TEMP, SESSIONS = "/Users/me", "/Users/me/app", "/private/tmp/own", "/private/tmp/sessions"


def rules(entries, *, deny=False, project=PROJECT):
    parsed = (PathRule.parse(entry, "test", base=project, home=HOME, deny=deny) for entry in entries)
    return RuleSet(parsed, fold_case=deny)


def policy_of(
    allow_read=(".",), allow_write=(".",), deny_read=(), deny_write=(), fences=(), project=PROJECT, **fields
):
    host = HostRules(
        own=rules(["./.pi/sandbox.json", "~/.pi/agent/sandbox.json"], deny=True, project=project),
        sealed=rules([SESSIONS], deny=True),
        secrets=rules(["~/.ssh", "~/.config/gh"], deny=True),
        protected=rules(["~/.zshrc", "~/.config/git"], deny=True),
        runtime_read=rules(["/usr", "~/.config/git"]),
        runtime_write=rules(["~/main/.git"]),
        probes=rules(["~/.npmrc", "~/.zshrc"]),
    )
    allows = (rules(entries, project=project) for entries in (allow_read, allow_write))
    denials = (rules(entries, deny=True, project=project) for entries in (deny_read, deny_write))
    return Policy(project, HOME, TEMP, FileRules(*allows, *denials, tuple(fences), host=host), **fields)


def sandbox_of(policy, **launch):
    return Sandbox(compile_profile(policy, Launch(**launch)))


def paths_of(names, tops, most=4):
    return st.builds(lambda top, rest: "/".join([top, *rest]), tops, st.lists(names, max_size=most))


TOPS = st.sampled_from(
    [PROJECT, PROJECT, PROJECT, HOME, "/Users", "/usr", "/data", TEMP, SESSIONS, f"{HOME}/main"]
)
NAMES = st.sampled_from(
    """
    a b A app a.key B.KEY .env .ENV src .ssh .config gh git .zshrc .npmrc package.json
    """.split()  # noqa: SIM905
)
GLOBS = st.sampled_from(["*", "**", "*.key", "a*", "*a*", ".e*v", "*p"])
ENTRIES = st.one_of(
    paths_of(NAMES | GLOBS, st.sampled_from([".", ".", "~", "/Users", "/data"]), 3),
    NAMES | GLOBS | st.just("/"),
)
LISTS = st.lists(ENTRIES, max_size=3)
FENCE_LISTS = st.none() | LISTS.map(rules)
FENCES = st.lists(
    st.builds(
        Fence, st.sampled_from([PROJECT, f"{PROJECT}/a", "/data"]), st.just("test"), FENCE_LISTS, FENCE_LISTS
    ),
    max_size=2,
    unique_by=lambda fence: fence.root,
)
POLICIES = st.builds(
    policy_of,
    LISTS,
    LISTS.map(lambda entries: [".", *entries]) | LISTS,
    LISTS,
    LISTS,
    st.just(()) | FENCES,
    level=st.sampled_from([Level.WRITE, Level.WRITE, Level.WRITE, Level.READ]),
)


def assert_agreement(policy, sandbox, path, folder=False):
    for action, operation in ((Action.READ, "file-read-data"), (Action.WRITE, "file-write-data")):
        decision = decide(policy, Request(action, path, folder=folder))
        assert sandbox.allows(operation, path, folder=folder) == decision.allowed, (action, path, decision)


@FEWER
@example(
    policy_of(fences=[Fence(f"{PROJECT}/a", "test", rules(["./a/src", "./a/b"]), rules(["./a/src"]))]),
    [(f"{PROJECT}/a/{name}", False) for name in ("src/file", "b/file", "file")],
)
@given(POLICIES, st.lists(st.tuples(paths_of(NAMES, TOPS), st.booleans()), min_size=6, max_size=6))
def test_reads_and_writes_agree_with_decide(policy, places):
    sandbox = sandbox_of(policy)
    files = policy.files
    anchors = [
        rule.anchor for rule in (*files.allow_read, *files.allow_write, *files.deny_read, *files.deny_write)
    ]
    near = [(anchor + rest, False) for anchor in anchors if anchor != "/" for rest in ("", "/a.key", "x")]
    for path, folder in places + near:
        assert_agreement(policy, sandbox, path, folder)


@FEWER
@given(POLICIES, st.lists(paths_of(NAMES, TOPS), min_size=6, max_size=6))
def test_what_is_denied_has_no_size_and_what_is_probed_is_absent(policy, paths):
    sandbox = sandbox_of(policy)
    leading = {
        above
        for rule in (*policy.files.allow_read, *policy.files.allow_write)
        for above in parents(rule.anchor)
    }
    for path in paths:
        decision = decide(policy, Request(Action.READ, path))
        outcome = sandbox.outcome("file-read-metadata", path)
        if decision.quiet is Quiet.ABSENT:
            assert outcome == sandbox.outcome("file-read-data", path) == "absent", path
        elif decision.ground in (Ground.DENIED, Ground.OWN):
            assert outcome != "allow" or path in leading, path
        else:
            assert outcome == "allow", path


TRIGGERS = st.sampled_from(
    """
    .git .GIT .git .git .pi .Pi .vscode .claude .envrc hooks hooks config Config commondir modules worktrees
    refs heads tasks.json x.sample node_modules site-packages a .cache
    """.split()  # noqa: SIM905
)
PROTECTED_PATHS = paths_of(TRIGGERS, st.sampled_from([PROJECT, PROJECT, HOME, f"{HOME}/main"]), 7)


@FEWER
@given(st.lists(PROTECTED_PATHS, min_size=6, max_size=6), st.data())
def test_nothing_protected_is_writable_however_the_names_nest(paths, data):
    grants = data.draw(st.lists(st.sampled_from([a for p in paths for a in (p, *parents(p))]), max_size=3))
    policy = policy_of(allow_write=[".", *grants])
    sandbox = sandbox_of(policy)
    for path in paths:
        for folder in (False, True):
            if sandbox.allows("file-write-data", path, folder=folder):
                assert decide(policy, Request(Action.WRITE, path, folder=folder)).allowed, path


EVERYDAY = """
    .git/index .git/HEAD .git/objects/ab/cd .git/config .git/config.lock .git/hooks/pre-commit .git/commondir
    .git/hooks/pre-push.sample .git/refs/heads/config .git/modules/lib/config .git/modules/lib/index
    .git/modules/a/b/hooks/x .git/modules/lib/refs/heads/config .git/worktrees/w/config.worktree .git
    .git/worktrees/w/HEAD sub/.git/hooks/x sub/.GIT/Config .gitignore .github/x .pi .pi/extensions/x.js
    .pi/sandbox.json .pion .mcp.json a/b/.envrc .envrc.example .vscode/tasks.json .vscode/extensions.json
    .idea/runConfigurations/x.xml .claude/hooks/x node_modules/x/.vscode/tasks.json node_modules/x/.git/config
    .pi/node_modules/x
""".split()  # noqa: SIM905


@pytest.mark.parametrize("grant", [".", ".git", ".git/config", ".git/hooks", ".pi", ".vscode", "sub", "~"])
@pytest.mark.parametrize("project", [PROJECT, f"{HOME}/node_modules/app"])
def test_everyday_protected_paths_agree_exactly(grant, project):
    policy = policy_of(allow_write=[".", grant], project=project)
    sandbox = sandbox_of(policy)
    for name in EVERYDAY:
        for top in (project, f"{HOME}/.cache/uv", f"{HOME}/main"):
            assert_agreement(policy, sandbox, f"{top}/{name}")


ODD_NAMES = st.text("\"\\()[]{}.*+?^$|#;' \n\té日=-a\udcff", min_size=1, max_size=6).filter(
    lambda name: name.strip(".") and name.strip()
)


@FEWER
@given(ODD_NAMES, ODD_NAMES, ODD_NAMES)
def test_odd_names_stay_out_of_the_text_and_match_only_themselves(project_name, denied, other):
    assume(denied != other and not denied.endswith("\\"))
    project, entry = f"{HOME}/{project_name}", denied.replace("*", "\\*")
    policy = policy_of(deny_read=[f"./{entry}"], deny_write=[f"*x{entry}"], project=project)
    profile = compile_profile(policy, Launch(terminal=f"/dev/{other}", pinned=(f"{project}/{other}",)))
    assert profile.text.isascii() and "\\" not in profile.text and "/Users" not in profile.text
    sandbox = Sandbox(profile)
    for name in (denied, other, f"{other}/x{denied}", f"x{other}", f"{denied}/{other}"):
        assert_agreement(policy, sandbox, f"{project}/{name}")
    assert_agreement(policy, sandbox, f"{HOME}/{other}/a")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("name", ["café.txt", "CAFÉ.TXT", "x/résumé.key"])
def test_a_denial_covers_each_spelling(form, name):
    sandbox = sandbox_of(policy_of(deny_read=["café.txt", "*é.key"]))
    assert not sandbox.allows("file-read-data", unicodedata.normalize(form, f"{PROJECT}/{name}"))


@pytest.mark.parametrize("operation", ["file-write-create", "file-write-unlink"])
def test_folders_that_lead_to_a_restriction_cannot_be_moved(operation):
    policy = policy_of(allow_write=["~"], deny_write=["./a/b/key", "./c/*.key"])
    sandbox = sandbox_of(policy, pinned=(f"{PROJECT}/found",))
    for name in ("a", "A/b", "c", "found", ".git", ".git/hooks", "x/.git", ".vscode", ".git/modules/m"):
        assert not sandbox.allows(operation, f"{PROJECT}/{name}", folder=True), name
    for path in (PROJECT, f"{HOME}/.config", TEMP):
        assert not sandbox.allows(operation, path, folder=True), path
    for path in (
        f"{PROJECT}/a/other",
        f"{PROJECT}/.git/objects",
        f"{TEMP}/x/.git",
        f"{PROJECT}/node_modules/x/.git",
    ):
        assert sandbox.allows(operation, path, folder=True), path


def test_a_grant_for_the_config_lets_git_init_through():
    sandbox = sandbox_of(policy_of(allow_write=[".", "./new/.git/config"]))
    for name, folder in (
        (".git", True),
        (".git/hooks", True),
        (".git/hooks/a.sample", False),
        (".git/config", False),
    ):
        assert sandbox.allows("file-write-create", f"{PROJECT}/new/{name}", folder=folder), name
    assert not sandbox.allows("file-write-create", f"{PROJECT}/new/.git/hooks/pre-commit")


def test_the_folder_above_a_grant_may_be_made_and_no_more():
    sandbox = sandbox_of(policy_of(allow_write=["~/out/tool", "~/.config/tool"]))
    assert sandbox.allows("file-write-create", f"{HOME}/out", folder=True)
    assert not sandbox.allows("file-write-create", f"{HOME}/out")
    assert not sandbox.allows("file-write-create", f"{HOME}/.config", folder=True)


def test_links_clones_and_programs_follow_the_same_rules():
    sandbox = sandbox_of(policy_of(deny_read=[".env"], deny_write=["*.key"]), hidden=(f"{PROJECT}/ignored",))
    for operation in ("file-link", "file-clone", "process-exec", "file-map-executable"):
        assert sandbox.allows(operation, f"{PROJECT}/tool")
        for path in (f"{PROJECT}/.env", f"{PROJECT}/ignored/x", f"{HOME}/elsewhere"):
            assert not sandbox.allows(operation, path), (operation, path)
    assert not sandbox.allows("file-link", f"{PROJECT}/a.key")
    assert not sandbox.allows("file-clone", f"{PROJECT}/src", folder=True)


def test_only_its_own_terminal_is_open():
    sandbox = sandbox_of(policy_of(), terminal="/dev/ttys004")
    assert sandbox.allows("file-write-data", "/dev/ttys004") and sandbox.allows(
        "file-write-data", "/dev/null"
    )
    assert not sandbox.allows("file-write-data", "/dev/ttys001")


def test_the_network_is_the_proxy_and_granted_ports():
    network = NetworkRules(allowed=(Entry("localhost:5432", "test"), Entry("example.com", "test")))
    sandbox = sandbox_of(policy_of(network=network), proxy_port=4000)
    addresses = [("localhost", 4000), ("localhost", 5432), ("localhost", 22), ("example.com", 4000)]
    assert [sandbox.allows("network-outbound", address=a) for a in addresses] == [True, True, False, False]
    assert not sandbox.allows("network-bind", address=("localhost", 3000))
    binding = sandbox_of(policy_of(network=replace(network, allow_local_binding=True)))
    assert binding.allows("network-bind", address=("localhost", 3000))
    assert not binding.allows("network-outbound", address=("localhost", 3000))


@pytest.mark.parametrize(
    "network",
    [
        NetworkRules(),
        NetworkRules(mode=NetworkMode.OPEN),
        NetworkRules(all_unix_sockets=True),
        NetworkRules(unix_sockets=(Entry("/private/tmp", "test"), Entry("~/*.sock", "test"))),
    ],
)
def test_sockets_agree_with_decide(network):
    policy = policy_of(allow_write=["/"], network=network)
    sandbox = sandbox_of(policy)
    assert sandbox.allows("network-outbound", address=("example.com", 443)) == (
        network.mode is NetworkMode.OPEN
    )
    for path in (
        f"{SESSIONS}/k/socket",
        f"{TEMP}/s",
        "/private/tmp/s",
        f"{HOME}/a/b.sock",
        "/var/run/d.sock",
    ):
        assert (
            sandbox.allows("network-outbound", path) == decide(policy, Request(Action.CONNECT, path)).allowed
        )


def test_too_many_rules_are_refused_by_name():
    with pytest.raises(BackendError, match="denyWrite has 6,000 entries"):
        compile_profile(policy_of(deny_write=[f"./folder/file-{n}" for n in range(6000)]), Launch())


def test_a_locked_policy_runs_nothing():
    with pytest.raises(BackendError, match="Choose one"):
        compile_profile(policy_of(locked="Choose one sandbox."), Launch())


@pytest.mark.parametrize("key", ["deny_read", "deny_write"])
def test_deny_globs_spare_installed_dependencies_as_the_policy_does(key):
    policy = policy_of(**{key: ["*.pem", "keys", "lib/*.txt"]})
    sandbox = sandbox_of(policy)
    spared = ["node_modules/a/k.pem", "v/site-packages/keys/a"]
    for name in (*spared, "k.pem", "keys/node_modules/a", "lib/node_modules/a.txt"):
        path = f"{PROJECT}/{name}"
        allowed = decide(policy, Request(Action.WRITE, path)).allowed
        assert sandbox.allows("file-write-data", path) == allowed == (name in spared), name


def names_allowed(operation):
    forms = parse(compile_profile(policy_of(), Launch()).text)
    found = [form for form in forms if form[0] == "allow" and operation in form]
    assert all(isinstance(form[-1], list) for form in found), "allowed whatever the name"
    return {part[1] for form in found for part in form if isinstance(part, list)}


def test_ordinary_tools_get_their_services_and_no_way_out():
    services = names_allowed("mach-lookup")
    assert {"com.apple.FSEvents", "com.apple.SystemConfiguration.configd"} <= services
    closed = ("securityd", "secd", "launchservices", "lsd", "pasteboard", "appleevents", "cfprefsd", "dnssd")
    assert not [name for name in services for word in closed if word in name.lower()]
    assert "kern.grade_cputype" in names_allowed("sysctl-write")
    assert "/psm_" in names_allowed("ipc-posix-shm*")
    assert "kCFPreferencesAnyApplication" in names_allowed("user-preference-read")


def test_a_long_list_is_split_below_seatbelts_limit_and_means_the_same():
    names = [f"{'long' * 20}-{number}" for number in range(300)]
    policy = policy_of(allow_read=[f"/data/{n}" for n in names], deny_write=[f"./{n}" for n in names])
    profile = compile_profile(policy, Launch())

    def pattern_bytes(form):
        if form[0] in ("literal", "subpath", "regex") and isinstance(form[1], list):
            return len(profile.parameters[form[1][1]])
        total = sum(pattern_bytes(part) for part in form if isinstance(part, list))
        assert form[0] != "require-any" or total < 65535 // 2
        return total if form[0] == "require-any" else 0

    pattern_bytes(parse(profile.text))
    sandbox = Sandbox(profile)
    for name in (*names[::37], names[-1], "other"):
        for top in ("/data", PROJECT):
            assert_agreement(policy, sandbox, f"{top}/{name}")


@pytest.mark.parametrize("key", ["deny_read", "deny_write"])
@pytest.mark.parametrize("entry", ["*.lock", "logs", "config", "*", ".git/*.lock", "*it", "./.git/logs"])
def test_deny_globs_spare_gits_own_files_as_the_policy_does(key, entry):
    policy = policy_of(**{key: [entry]})
    sandbox = sandbox_of(policy)
    for name in ("index.lock", "logs/HEAD", "refs/heads/a.lock", "config", "mine.lock", "refs/.git/x.lock"):
        assert_agreement(policy, sandbox, f"{PROJECT}/.git/{name}")
        assert_agreement(policy, sandbox, f"{PROJECT}/{name.replace('.git/', '')}")


def test_a_denied_git_config_looks_absent():
    sandbox = sandbox_of(policy_of(deny_read=["./.git/config"]))
    assert sandbox.outcome("file-read-data", f"{PROJECT}/.git/config") == "absent"
