"""A first run on Ubuntu 24.04, with a stand-in bubblewrap that fails as Ubuntu's does."""

import json
import shutil
import subprocess

import pytest

from sandbox_core.backends.bubblewrap import apparmor, bwrap
from tests.support.world import SANDGATE

pytestmark = pytest.mark.native

COMPLAINT = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"


@pytest.fixture
def allowed(world):
    """bubblewrap fails until this file exists."""
    marker, real = world.outside / "allowed", shutil.which("bwrap")
    script = f'[ -e {marker} -o "$1" = --version ] && exec {real} "$@"\necho "{COMPLAINT}" >&2; exit 1'
    world.write(world.outside / "bin/bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    world.env["PATH"] = f"{world.outside}/bin:{world.env['PATH']}"
    world.write(".env", "secret\n")
    return marker


def commands_in(text):
    return [line.strip() for line in text.splitlines() if "sudo " in line]


def test_with_no_rule_in_the_way_the_first_run_is_sandboxed(world, allowed):
    done = world.shell(f"echo ran; touch {world.outside}/escaped")
    assert (done.stdout, (world.outside / "escaped").exists()) == ("ran\n", False)
    assert world.status()["backend"]["name"] == "landlock"


def test_a_rule_that_needs_bubblewrap_names_apparmor_and_the_fix_needs_no_restart(world, allowed):
    world.configure(filesystem={"denyRead": [".env"]})
    done = world.shell("cat .env")
    assert (done.returncode, done.stdout) == (125, "")
    assert "“.env”" in done.stderr and done.stderr.count("AppArmor does not let") == 1
    assert "nstall bubblewrap" not in done.stderr and "bwrap-userns-restrict" not in done.stderr
    assert commands_in(done.stderr) == commands_in(apparmor.fix())
    assert "AppArmor" in world.status()["backend"]["problem"]
    allowed.touch()
    assert world.shell("cat .env; echo ran").stdout == "ran\n"
    assert world.status()["backend"]["name"] == "bubblewrap"


def test_doctor_does_not_promise_a_fallback_that_would_refuse(world, allowed):
    world.configure(filesystem={"denyRead": [".env"]})
    done = world.sandgate("doctor", "--json")
    assert (done.returncode, json.loads(done.stdout)["backend"]) == (1, None)
    problem = json.loads(world.sandgate("status", "--json").stdout)["backend"]["problem"]
    assert "“.env”" in problem and "AppArmor" in problem


def test_the_printed_commands_lead_to_bubblewrap_and_leave_the_systems_alone(world, allowed):
    world.configure(filesystem={"denyRead": [".env"]})
    fix = "\n".join(commands_in(world.shell("true").stderr))
    world.sandgate("stop")
    for name, body in (("sudo", 'exec "$@"'), ("apparmor_parser", f'cp "$2" {world.outside}/loaded')):
        world.write(world.outside / "bin" / name, f"#!/bin/sh\n{body}\n").chmod(0o755)
    # The commands write only to mounts of this test's own.
    script = f"""
        mount -t tmpfs -o mode=755 none /usr/local/lib
        cp -R /etc/passwd /etc/group /etc/alternatives .
        mount -t tmpfs -o mode=755 none /etc
        mv passwd group alternatives /etc
        mkdir /etc/apparmor.d
        {{ {fix}; }} >&2
        trap '"$0" stop >&2' EXIT
        "$0" run -- sh -c 'cat .env; echo ran'
        {{ cat {apparmor.PRIVATE_COPY}; echo; }} > older
        install -m 755 older {apparmor.PRIVATE_COPY}
        "$0" doctor --json
    """
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-euc", script, SANDGATE]
    done = subprocess.run(argv, cwd=world.project, env=world.env, capture_output=True, text=True, timeout=60)
    ran, _, report = done.stdout.partition("\n")
    assert (ran, done.returncode) == ("ran", 0), done.stderr
    stale = json.loads(report)["backends"]["bubblewrap"][-1]
    assert (stale["passed"], stale["fix"]) == (False, fix.splitlines()[0])
    profile = (world.outside / "loaded").read_text()
    assert f" {apparmor.PRIVATE_COPY} " in profile and "/usr/bin" not in profile


def test_a_named_bubblewrap_is_not_swapped_for_the_copy(world, allowed):
    world.configure(bubblewrapCommand=f"{world.outside}/bin/bwrap")
    assert "Remove the bubblewrapCommand setting" in world.shell("true").stderr


def test_a_copy_that_others_could_write_is_not_run(world, monkeypatch):
    copy = world.write(world.outside / "bwrap")
    copy.chmod(0o777)
    monkeypatch.setattr(apparmor, "PRIVATE_COPY", str(copy))
    assert not apparmor.has_private_copy()


def test_where_bubblewrap_is_missing_too_one_instruction_covers_both(world, monkeypatch):
    monkeypatch.setattr(apparmor, "_SWITCH", world.write("switch", "1\n"))
    monkeypatch.setattr(apparmor, "_PACKAGED", str(world.outside / "missing"))
    monkeypatch.setattr(shutil, "which", lambda name, path: f"/usr/bin/{name}")
    first, *_, last = commands_in(bwrap.install_fix())
    assert (first, "apparmor_parser" in last) == ("sudo apt install bubblewrap", True)
