"""Machines that differ from this one, and a bubblewrap that is missing or fails."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from sandbox_core.backends.bubblewrap.backend import create, probe
from sandbox_core.errors import BackendError
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import BackendSettings
from tests.support.bubblewrap import descendants
from tests.support.world import REPOSITORY, SANDGATE

pytestmark = pytest.mark.native


def fake_bubblewrap(world, folder, script):
    world.write(folder / "bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    world.env["PATH"] = f"{folder}:{world.env['PATH']}"


def test_the_probe_tries_everything_and_leaves_nothing(world):
    checks = probe(world.locations, BackendSettings())
    assert [(check.name, check.passed, check.required) for check in checks] == [
        ("bubblewrap", True, True),
        ("namespaces", True, True),
        ("FUSE", True, False),
        ("seccomp listener", True, False),
    ]
    assert (descendants(os.getpid()), os.listdir(world.locations.session_dir)) == ({}, [])


@pytest.mark.parametrize(
    ("release", "fix"),
    [
        ({"ID": "linuxmint", "ID_LIKE": "ubuntu debian"}, "sudo apt install bubblewrap"),
        ({"ID": "fedora"}, "sudo dnf install bubblewrap"),
        ({"ID": "other"}, "your distribution's bubblewrap package"),
    ],
)
def test_a_missing_bubblewrap_names_this_distributions_fix(world, monkeypatch, release, fix):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    locations = Locations(world.project, {**world.env, "PATH": str(world.outside)})
    with pytest.raises(BackendError, match=fix):
        create(locations, BackendSettings())
    (check,) = probe(locations, BackendSettings())
    assert (check.passed, fix in check.fix) == (False, True)


@pytest.mark.parametrize(
    ("complaint", "fix"),
    [
        ("bwrap: setting up uid map: Permission denied", "apparmor_parser"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "apparmor_parser"),
        ("bwrap: No permissions to create new namespace", "max_user_namespaces"),
    ],
)
def test_a_failing_bubblewrap_runs_nothing_and_names_the_fix(world, complaint, fix):
    fake_bubblewrap(world, world.outside, f"echo '{complaint}' >&2; exit 1")
    done = world.shell("touch ran", "--backend", "bubblewrap")
    assert (done.returncode, os.listdir(world.project)) == (125, [])
    assert done.stderr.count(fix) == 1
    assert "Traceback" not in done.stderr
    assert "no-sandbox" not in done.stderr


def test_a_bubblewrap_that_fails_later_runs_nothing(make_rig, world):
    broken = world.outside / "broken"
    real = shutil.which("bwrap")
    fake_bubblewrap(world, world.outside, f'test -e {broken} && echo no >&2 && exit 1; exec {real} "$@"')
    rig = make_rig()
    broken.touch()
    with pytest.raises(BackendError, match="could not build the sandbox: no"):
        rig.run("touch ran")
    broken.unlink()
    assert rig.run("ls").stdout == ""


def test_nothing_in_the_project_can_stand_in_for_bubblewrap(make_rig, world):
    fake_bubblewrap(world, world.project / "node_modules/.bin", f"touch {world.outside}/ran")
    assert (make_rig().run("true").status, os.listdir(world.outside)) == (0, [])


@pytest.mark.parametrize("without", ["", "fuse"])
def test_commands_run_though_the_policy_denies_sandgates_own_installation(make_rig, without):
    rig = make_rig(without)
    installed = [
        REPOSITORY,
        sys.prefix,
        f"{sys.base_prefix}/lib/python{sys.version_info[0]}.{sys.version_info[1]}",
    ]
    result = rig.run(f"cat {REPOSITORY}/pyproject.toml; echo ran", rig.policy(deny_read=installed))
    assert result.stdout == "ran\n"


def on_another_machine(world, changes, script):
    """`sandgate run` inside namespaces in which the shell commands in `changes` have redone the mounts."""
    run = f'{changes}\n"$0" run -- sh -c "$1"; status=$?; "$0" stop >&2; exit $status'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-uc", run, SANDGATE, script]
    return subprocess.run(argv, cwd=world.project, env=world.env, capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize("without", ["", "fuse"])
def test_no_bash_as_on_nixos_and_resolv_conf_elsewhere_as_on_wsl(world, without):
    world.env["SANDGATE_WITHOUT"] = without
    real = world.write(world.outside / "wsl/resolv.conf", "# generated\n")
    (world.outside / "link").symlink_to("wsl")
    etc, programs = world.root / "etc", world.root / "bin"
    etc.mkdir(), programs.mkdir()
    (etc / "resolv.conf").symlink_to(world.outside / "link" / real.name)
    for name in ("passwd", "group"):
        shutil.copy(f"/etc/{name}", etc)
    for name in ("sh", "cat", "bwrap", "rm", "chmod"):
        shutil.copy(shutil.which(name), programs)
    if sys.base_prefix == "/usr":
        shutil.copy(os.path.realpath(sys.executable), programs)
        (programs / "python3").symlink_to(os.path.basename(os.path.realpath(sys.executable)))
    changes = f"mount --bind {etc} /etc && mount --bind {programs} /bin || exit 9"
    done = on_another_machine(world, changes, "test ! -e /bin/bash && cat /etc/resolv.conf")
    assert (done.returncode, done.stdout) == (0, "# generated\n"), done.stderr


def test_a_machine_with_no_fuse_device_falls_back_by_itself(world):
    script = f"cat {world.write(world.outside / 'f', 'content')}; echo ran"
    done = on_another_machine(world, "mount --bind /dev/null /dev/fuse || exit 9", script)
    assert (done.stdout, "No such file" in done.stderr) == ("ran\n", True), done.stderr
