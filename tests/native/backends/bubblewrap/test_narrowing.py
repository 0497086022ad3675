"""Revoking reaches a running command, and what it cannot reach is reported."""

from dataclasses import replace

import pytest

from sandbox_core.policy.model import NetworkRules
from sandbox_core.policy.types import NetworkMode

pytestmark = pytest.mark.native


@pytest.fixture
def file(world):
    return world.write(world.outside / "f", "one\ntwo\n")


def narrowed(rig, script, before, after):
    """Start `script`, which prints `ready` and reads a line, and change its policy in between."""
    running = rig.start(script, before, abort_all=True)
    running.wait_for("ready")
    rig.change(running, after)
    return running, running.process.outlived_access(after)


def test_a_file_that_is_open_through_the_gate_stops_being_readable(rig, world, file):
    running = rig.start(f"exec 3< {file}; read a <&3; echo $a; read go; cat <&3")
    running.held()
    rig.change(running, rig.policy(allow_read=[".", file]))
    running.wait_for("one")
    rig.change(running, after := rig.policy())
    assert running.process.outlived_access(after) == []
    result = running.finish()
    assert (result.stdout, "Permission denied" in result.stderr) == ("one\n", True)


def test_a_file_that_is_open_in_a_folder_granted_meanwhile_is_reported(rig, world, file):
    running = rig.start(f"exec 3< {file}; echo ready; read go")
    running.held()
    rig.change(running, rig.policy(allow_read=[".", world.outside]))
    running.wait_for("ready")
    rig.change(running, after := rig.policy())
    assert running.process.outlived_access(after) == [f"It still has {file} open."]
    running.finish()


def test_what_another_command_has_open_is_not_reported(rig, world, file):
    wide = rig.policy(allow_read=[".", world.outside])
    other = rig.start(f"exec 3< {file}; echo ready; read go", wide)
    other.wait_for("ready")
    running, _ = narrowed(rig, "echo ready; read go", wide, after := rig.policy())
    rig.change(other, after)
    assert running.process.outlived_access(after) == []
    assert other.process.outlived_access(after) == [f"It still has {file} open."]
    running.finish()
    other.finish()


def test_a_native_bind_is_covered(rig, world, file):
    before = rig.policy(allow_write=[".", world.outside])
    script = f"cat {file}; echo ready; read go; cat {file}; echo x > {file}"
    running, outlived = narrowed(rig, script, before, rig.policy())
    assert outlived == []
    result = running.finish()
    assert (result.stdout, file.read_text()) == ("one\ntwo\nready\n", "one\ntwo\n")
    assert [request.action for request in result.gatekeeper.asked] == ["read", "write"]


def test_a_new_deny_rule_is_applied(rig, world):
    world.write("deep/.env", "SECRET")
    running, outlived = narrowed(
        rig, "echo ready; read go; cat deep/.env", rig.policy(), rig.policy(deny_read=[".env"])
    )
    assert (outlived, running.finish().stdout) == ([], "ready\n")


def test_an_open_descriptor_and_a_working_folder_are_reported(rig, world, file):
    before = rig.policy(allow_read=[".", world.outside])
    script = f"exec 3< {file}; cd {world.outside}; echo ready; read go"
    running, outlived = narrowed(rig, script, before, rig.policy())
    assert outlived == [
        f"It still has a way into {world.outside}, through a folder that it has open or works in.",
        f"It still has {file} open.",
    ]
    running.finish()


def test_working_below_a_revoked_folder_is_reported_and_the_project_still_works(rig, world):
    world.write(world.home / "diary", "SECRET")
    script = f"echo ready; read go; cat ~/diary; echo x > {world.project}/new; cat {world.project}/new"
    running, outlived = narrowed(rig, script, rig.policy(allow_read=["~", "."]), rig.policy())
    assert [str(world.home) in sentence for sentence in outlived] == [True]
    assert running.finish().stdout == "ready\nx\n"


def test_without_the_mechanisms_what_remains_is_reported(make_rig, world, file):
    rig = make_rig("fuse,listener")
    before = rig.policy(allow_write=[".", world.outside])
    running, outlived = narrowed(rig, "echo ready; read go", before, rig.policy())
    assert outlived == [f"It can still read {world.outside}.", f"It can still write {world.outside}."]
    running.finish()
    assert rig.run(["cat", file]).stdout == ""


def test_sharing_the_hosts_network_is_reported(rig):
    after = rig.policy()
    before = replace(after, network=NetworkRules(mode=NetworkMode.OPEN))
    running, outlived = narrowed(rig, "echo ready; read go", before, after)
    assert outlived == ["It still shares the host's network, so no network rule applies to it."]
    running.finish()


def test_widening_reports_nothing(rig, world):
    running, outlived = narrowed(rig, "echo ready; read go", rig.policy(), rig.policy(allow_write=["~"]))
    assert outlived == []
    running.finish()


def test_a_granted_folder_gets_the_hosts_device_and_can_still_be_revoked(rig, world, file):
    world.write(world.home / "mixed" / "a.pem", "SECRET")
    script = f"""
        stat -c %d {file}; echo ready; read go; stat -c %d {file}; cat ~/mixed/a.pem {file}
        read go; cat {file}
    """
    granted = rig.policy(allow_read=[".", world.outside, "~/mixed"], deny_read=["~/mixed/*.pem"])
    running, _ = narrowed(rig, script, rig.policy(), granted)
    running.type()
    running.wait_for("two")
    rig.change(running, rig.policy())
    before, _, after, *read = running.finish().stdout.split()
    assert (before != after, int(after), read) == (True, file.stat().st_dev, ["one", "two"])


def test_a_grant_to_a_running_command_does_not_reach_the_next(rig, world, file):
    usual = rig.policy()
    running, _ = narrowed(rig, "echo ready; read go", usual, rig.policy(allow_read=[".", world.outside]))
    running.finish()
    assert rig.run(["cat", file], usual).stdout == ""
