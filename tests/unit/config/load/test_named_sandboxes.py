import pytest

from sandbox_core.config.flags import Options
from sandbox_core.errors import ConfigError, UsageError
from sandbox_core.policy.types import Action, Approval, Grant, Ground, Scope
from tests.support.configs import PLAYPEN_FILE

HERE = {"root": "~/work/project", "access": "read-write"}
PLAYPEN = """\
{
  "version": 1,
  "enabled": true,
  "defaultSandbox": "day",
  "sandboxes": {
    "day": {
      "projects": [
        { "root": "~/work/project", "access": "read-write", "denyWrite": ["*.lock"] },
        { "root": "~/work/project/vendor", "access": "read-only" },
        { "root": "~/lib", "access": "read-only", "denyRead": ["private/keys.json"] },
        { "root": "~/lib/scratch", "access": "read-write" }, // nested
      ],
      "sandboxRuntime": {
        "network": { "allowedDomains": ["*.example.com"], "deniedDomains": ["bad.example.com"] },
        "filesystem": { "allowRead": ["~/tools"], "denyRead": ["~/tools/x"], "allowWrite": ["/srv/out"] },
      },
      "customTools": { "default": "block", "allow": ["lookup"] },
    },
    "night": {
      "projects": [{ "root": "~/lib", "access": "read-write" }],
      "customTools": { "default": "allow" },
    },
  },
}
"""


def sandbox(configs, *projects, **more):
    configs.put("playpen", {"sandboxes": {"s": {"projects": projects, **more}}})


def narrow(configs, **limits):
    configs.put("project_playpen", {"version": 1, "bySandbox": {"s": limits}})


def allowed(configs, action, *targets, flags=()):
    policy = configs.policy(*flags)
    return [target for target in targets if configs.outcome(action, target, policy) == "allow"]


def test_the_innermost_project_decides(configs):
    configs.put("playpen", PLAYPEN)
    paths = ["a", "a.lock", "vendor/a", "~/lib/a", "~/lib/scratch/a", "~/tools/a", "/srv/out/a", "~/a"]
    assert allowed(configs, "write", *paths) == ["a", "~/lib/scratch/a", "/srv/out/a"]
    assert allowed(configs, "read", *paths, "~/lib/private/keys.json", "~/tools/x") == paths[:-1]
    assert allowed(configs, "connect", "a.example.com", "bad.example.com", "example.org") == ["a.example.com"]
    assert allowed(configs, "tool", "lookup", "other") == ["lookup"]


def test_the_current_folder_is_closed_unless_it_is_a_project(configs):
    configs.put("playpen", PLAYPEN)
    configs.editor.grant(Grant(Action.WRITE, "/srv/granted"), Scope.GLOBAL)
    night = ("--playpen", "night")
    assert allowed(configs, "write", "a", "~/lib/a", "/srv/granted/a", flags=night) == [
        "~/lib/a",
        "/srv/granted/a",
    ]
    assert allowed(configs, "read", "a", "~/tools/a", flags=night) == []
    assert allowed(configs, "tool", "other", flags=night) == ["other"]
    configs.editor.grant(Grant(Action.READ, "."), Scope.PROJECT)
    assert allowed(configs, "read", "a", flags=night) == ["a"]


def test_global_denies_hold_in_every_project(configs):
    configs.put("playpen", PLAYPEN)
    configs.put("global", {"filesystem": {"denyRead": [".env"]}})
    assert allowed(configs, "read", ".env", "~/lib/a/.env", "~/lib/a/b") == ["~/lib/a/b"]


def test_nothing_asks_unless_the_user_says_so(configs):
    sandbox(configs, HERE)
    assert configs.policy().approval is Approval.NEVER
    assert configs.outcome("read", "~/a") == "deny"
    assert configs.policy("--ask-for-approval", "on-request").approval is Approval.ON_REQUEST
    configs.put("global", {"approvalPolicy": "on-request"})
    assert configs.outcome("read", "~/a") == "ask"


@pytest.mark.parametrize(
    ("names", "default", "flags", "chosen", "locked"),
    [
        ("ab", "a", ("--playpen", "b"), "b", None),
        ("ab", "b", (), "b", None),
        ("a", None, (), "a", None),
        ("", None, (), None, None),
        ("ab", None, (), None, "none is chosen"),
        ("a", "gone", (), None, "defaultSandbox names"),
        ("a", None, ("--playpen", "x"), None, 'no sandbox "x"'),
        ("", None, ("--playpen", "x"), None, "Define it"),
    ],
)
def test_a_sandbox_is_chosen_or_everything_locks(configs, names, default, flags, chosen, locked):
    configs.put(
        "playpen", {"defaultSandbox": default, "sandboxes": {name: {"projects": [HERE]} for name in names}}
    )
    policy = configs.policy(*flags)
    assert (policy.sandbox_name, policy.sandbox_names) == (chosen, tuple(names))
    assert locked in policy.locked if locked else policy.locked is None
    assert configs.decide("read", "a", policy).ground is (Ground.LOCKED if locked else Ground.ALLOWED)


def test_playpen_can_be_switched_off_globally(configs):
    configs.put("playpen", {"enabled": False})
    assert not configs.policy().enabled
    configs.put("global", {"filesystem": {"denyRead": [".env"]}})
    assert "switches the sandbox off, so the rules in" in configs.policy().warnings[0]


def test_a_project_whose_link_moves_brings_its_new_limits(configs):
    link = configs.world.home / "current"
    sandbox(configs, {"root": "~/current", "access": "read-write"})
    store = configs.store()
    configs.put(configs.world.outside / ".pi" / PLAYPEN_FILE, {"bySandbox": {"s": {"denyRead": ["x"]}}})
    link.symlink_to(configs.world.outside)
    policy = store.policy(Options())
    assert [configs.outcome("read", link / name, policy) for name in "xy"] == ["deny", "allow"]


def test_a_project_narrows_itself_at_once(configs):
    sandbox(configs, HERE, sandboxRuntime={"network": {"allowedDomains": ["*.example.com"]}})
    narrow(
        configs, allowWrite=["src", ".git/hooks"], denyRead=["secrets/**"], deniedDomains=["up.example.com"]
    )
    assert configs.waiting() == []
    assert allowed(configs, "write", "src/a", "a", ".git/hooks/x") == ["src/a"]
    assert allowed(configs, "read", "a", "secrets/a") == ["a"]
    assert allowed(configs, "connect", "a.example.com", "up.example.com") == ["a.example.com"]
    narrow(configs, allowRead=["src"])
    assert allowed(configs, "read", "src/a", "a") == allowed(configs, "write", "src/a", "a") == ["src/a"]


@pytest.mark.parametrize("name", [PLAYPEN_FILE, "sandbox.json"])
def test_another_members_file_narrows_it_and_is_protected(configs, name):
    sandbox(configs, HERE, {"root": "~/lib", "access": "read-write"})
    settings = {
        "bySandbox": {"s": {"denyRead": ["x"]}},
        **({"level": "its own affair"} if name == "sandbox.json" else {}),
    }
    path = configs.put(configs.world.home / "lib/.pi" / name, settings)
    assert allowed(configs, "read", "~/lib/x", "~/lib/y", "x") == ["~/lib/y", "x"]
    assert configs.decide("write", path).ground is Ground.OWN


def test_limits_for_a_sandbox_that_lacks_the_project_are_reported(configs):
    narrow(configs, denyRead=["x"])
    assert "bySandbox.s is ignored" in configs.policy().warnings[0]


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"enabled": False}, "cannot switch the sandbox"),
        ({"sandboxes": {}}, "cannot add projects"),
        ({"bySandbox": {"s": {"projects": []}}}, "cannot add projects"),
        ({"bySandbox": {"s": {"allowedDomains": []}}}, "cannot allow hosts"),
        ({"bySandbox": {"s": {"sandboxRuntime": {}}}}, "cannot give access to the host's files"),
        ({"bySandbox": {"s": {"allowAllUnixSockets": True}}}, "cannot weaken"),
        ({"bySandbox": {"s": {"customTools": {}}}}, "cannot allow custom tools"),
        ({"bySandbox": {"s": {"colour": 1}}}, "Unknown key bySandbox.s.colour"),
        ({"bySandbox": {"s": {"allowRead": ["a/../../b"]}}}, "cannot have .. in it"),
        ({"bySandbox": {"s": {"denyRead": ["~/a"]}}}, "cannot start with / or ~"),
        ({"bySandbox": {"s": {"ignoreFiles": ["/a"]}}}, "cannot start with / or ~"),
        ({"bySandbox": {"s": {"allowRead": ["out"]}}}, "symlink that leads out"),
        ({"bySandbox": {"s": {"allowWrite": ["docs"]}}}, "outside what the global config allows"),
        ({"version": 2}, "version must be 1"),
    ],
)
def test_a_project_file_cannot_widen(configs, settings, why):
    sandbox(configs, {**HERE, "allowWrite": ["src"]})
    (configs.world.project / "out").symlink_to(configs.world.outside)
    path = configs.put("project_playpen", settings)
    problem = configs.store().problem
    assert why in problem.message
    assert (problem.file, problem.line > 1) == (str(path), True)


def test_a_read_only_project_cannot_make_itself_writable(configs):
    sandbox(configs, {**HERE, "access": "read-only"})
    with pytest.raises(ConfigError, match="project is read-only"):
        configs.editor.set(Scope.PROJECT, ("bySandbox", "s", "allowWrite"), ["src"])
    configs.put("project", {"sandboxes": {"s": {"projects": [HERE]}}})
    assert "cannot define sandboxes" in configs.store().problem.message


@pytest.mark.parametrize(
    ("definition", "why"),
    [
        ({"sandboxRuntime": {"filesystem": {"disabled": True}}}, "cannot be switched off"),
        ({"sandboxRuntime": {"filesystem": {"allowRead": ["~/*"]}}}, "literal path"),
        ({"workingDirectory": "~"}, "Unknown key"),
        ({"projects": [{**HERE, "root": "app"}]}, "must start with / or ~"),
        ({"projects": [{**HERE, "allowRead": ["../x"]}]}, "must stay inside its project"),
        ({"projects": [{**HERE, "access": "read-only", "allowWrite": ["a"]}]}, "read-only project cannot"),
        ({"projects": [HERE, {**HERE, "root": "~/work/project/"}]}, "twice"),
        ({"projects": [{"root": "~/a"}]}, "access is missing"),
    ],
)
def test_the_global_file_is_checked_too(configs, definition, why):
    configs.put("playpen", {"sandboxes": {"s": definition}})
    assert why in configs.store().problem.message


def test_ignore_files_hide_paths_and_themselves_and_only_add_up(configs):
    sandbox(configs, {**HERE, "ignoreFiles": [".first"]})
    narrow(configs, ignoreFiles=[".second", ".missing"])
    configs.put(".first", "# private\n*.log\n!keep.log\nbuild/\n".encode("utf-16"))
    configs.put(".second", "!a.log\r\n/top\r\n")
    paths = ["keep.log", "x/top", "build", "a.log", "x/build/keep.log", "top/a", ".first", ".second"]
    assert allowed(configs, "read", *paths) == allowed(configs, "write", *paths, ".missing") == paths[:3]
    decision = configs.decide("read", "a.log")
    assert (decision.rule, decision.source) == ("*.log", str(configs.world.project / ".first"))


@pytest.mark.parametrize(("line", "why"), [("[z-a]", "runs backwards"), ("a\\", "not a gitignore pattern")])
def test_a_bad_ignore_line_is_an_error_and_not_a_dropped_rule(configs, line, why):
    configs.put("project", {"filesystem": {"ignoreFiles": [".hide"]}})
    path = configs.put(".hide", f"fine\n{line}\n")
    assert configs.store().problem.message.startswith(f"{path}:2:1: ")
    assert why in configs.store().problem.message


def test_sandboxes_and_projects_can_be_added_and_removed(configs):
    editor = configs.editor
    editor.add_sandbox("a")
    assert editor.add_project("a", ".") == str(configs.world.project)
    editor.add_sandbox("b")
    assert (configs.policy().sandbox_name, configs.outcome("write", "x")) == ("a", "allow")
    editor.add_project("a", "~/work/project/", "read-only")
    assert editor.sandboxes()["a"] == {"projects": [{**HERE, "access": "read-only"}]}
    assert editor.unset(Scope.GLOBAL, ("sandboxes", "a", "projects", 0))
    assert not editor.unset(Scope.GLOBAL, ("sandboxes", "a", "projects", 0))
    editor.remove_sandbox("a")
    assert configs.policy().sandbox_name == "b"
    for mistake in (
        lambda: editor.add_sandbox("b"),
        lambda: editor.add_project("a", "."),
        lambda: editor.add_project("b", "gone"),
    ):
        with pytest.raises(UsageError):
            mistake()


def test_a_sandbox_of_playpens_is_edited_in_playpens_file(configs):
    editor, path = configs.editor, configs.put("playpen", PLAYPEN)
    editor.add_project("night", str(configs.world.outside))
    editor.add(Scope.GLOBAL, ("sandboxes", "night", "network", "allowedDomains"), "example.org")
    editor.add(Scope.GLOBAL, ("sandboxes", "night", "allowedTools"), "one")
    editor.set(Scope.GLOBAL, ("sandboxes", "night", "unknownTools"), "deny")
    editor.set(Scope.GLOBAL, ("sandboxes", "night", "projects", 0, "access"), "read-only")
    night = ("--playpen", "night")
    assert allowed(configs, "write", configs.world.outside, "~/lib/a", flags=night) == [configs.world.outside]
    assert allowed(configs, "connect", "example.org", flags=night) == ["example.org"]
    assert allowed(configs, "tool", "one", "two", flags=night) == ["one"]
    assert "// nested" in path.read_text()
    with pytest.raises(UsageError, match="config migrate"):
        editor.set(Scope.GLOBAL, ("sandboxes", "night", "approvalPolicy"), "on-request")
    editor.remove_sandbox("day")
    assert configs.policy().sandbox_name == "night"
    assert not configs.paths["global"].exists()
