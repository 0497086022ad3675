"""Without FUSE or a listener, that half asks afterwards and reruns, and the status says what is weaker."""

import json

import pytest

from tests.support.bubblewrap import User

pytestmark = pytest.mark.native


@pytest.mark.parametrize(
    ("without", "reads_again", "writes_again"),
    [("fuse", True, False), ("listener", False, True), ("fuse,listener", True, True)],
)
def test_the_missing_half_asks_and_reruns(world, without, reads_again, writes_again):
    world.env["SANDGATE_WITHOUT"] = without
    user = User(world)
    file = world.write(world.outside / "f", "content")
    done = user.run(f"echo ran >> reads; cat {file}", "session", "once")
    assert (done.returncode, done.stdout) == (0, "content"), done.stderr
    done = user.run(f"echo ran >> writes; echo x > {world.outside}/g", "session", "once")
    assert (done.returncode, (world.outside / "g").read_text()) == (0, "x\n"), done.stderr
    assert (world.project / "reads").read_text() == "ran\n" * (1 + reads_again)
    assert (world.project / "writes").read_text() == "ran\n" * (1 + writes_again)
    user.close()


def test_the_gate_notices_a_write_whose_error_is_swallowed(make_rig, world):
    result = make_rig("listener").run(f"mkdir {world.outside}/new 2>/dev/null; true")
    assert [(request.action, request.target) for request in result.gatekeeper.notices] == [
        ("write", f"{world.outside}/new")
    ]


def test_without_a_listener_what_exists_is_still_protected(make_rig, world):
    rig = make_rig("listener")
    files = [
        world.write(name, "old") for name in ("a/b.key", ".git/config", "lib/.git/hooks/pre-push", ".envrc")
    ]
    script = "; ".join(f"echo x > {file}; rm -f {file}" for file in files)
    moves = "perl -e 'rename $_, qq($_.old) for qw(a .git lib lib/.git)'"
    rig.run(f"{script}; {moves}; echo x > .git/index", rig.policy(deny_write=["*.key"]))
    assert [file.read_text() for file in files] == ["old"] * 4
    assert (world.project / ".git/index").read_text() == "x\n"


def test_the_status_names_the_rules_that_are_weaker(world):
    world.write("there")
    lists = {"denyWrite": ["*.key", "./there", "./missing"], "allowRead": [".", "/data/*.csv"]}
    world.configure(filesystem=lists)

    def status(without):
        world.env["SANDGATE_WITHOUT"] = without
        assert world.shell("true").returncode == 0
        weaknesses = json.loads(world.sandgate("status", "--json").stdout)["backend"]["weaknesses"]
        world.sandgate("stop", check=True)
        return " ".join(weaknesses)

    assert status("") == ""
    unguarded, ungated = status("listener"), status("fuse")
    assert "denyWrite *.key, ./missing covers only what exists" in unguarded
    assert "FUSE" not in unguarded
    assert "/data/*.csv" in ungated
    assert "*.key" not in ungated


def test_without_a_listener_a_writable_home_is_not_walked_and_the_status_says_so(make_rig, world):
    rig = make_rig("listener")
    hook = world.write(".git/hooks/pre-push", "old")
    policy = rig.policy(allow_write=["~"])
    rig.run(f"echo x > {hook}", policy)
    assert hook.read_text() == "old"
    assert any(f"{world.home} is not searched" in sentence for sentence in rig.backend.weaknesses(policy))


def test_a_misspelt_fallback_runs_nothing(world):
    done = world.shell("touch ran", "--backend", "bubblewrap", env={"SANDGATE_WITHOUT": "fuze"})
    assert (done.returncode, "takes fuse, listener and native, not 'fuze'" in done.stderr) == (125, True)
    assert not (world.project / "ran").exists()
