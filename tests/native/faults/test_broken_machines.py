"""Each fault gives one clear message, and nothing runs that should not."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sandbox_core.errors import UsageError
from tests.support.world import SANDGATE, alive, eventually

pytestmark = [pytest.mark.native, pytest.mark.cold_start]

CONFIG = '{\n  // mine\n  "filesystem": {"denyWrite": [".env"]}\n}\n'


def with_own_mounts(world, script):
    """Run a shell script that may mount file systems, and stop its session afterwards."""
    as_user = ["--unshare-user", "--uid", "0"] if os.getuid() else []
    argv = ["bwrap", "--dev-bind", "/", "/", *as_user, "--cap-add", "ALL", "sh", "-c"]
    script = f'sandgate() {{ {SANDGATE} "$@"; }}\n{script}\nsandgate stop >/dev/null'
    done = subprocess.run(
        [*argv, script], cwd=world.project, env=world.env, capture_output=True, text=True, timeout=100
    )
    assert "Traceback" not in done.stderr
    return done


def test_a_full_disk_loses_no_config(world):
    world.write("saved", CONFIG)
    done = with_own_mounts(
        world,
        """mkdir .pi; mount -t tmpfs -o size=64k full .pi; cp saved .pi/sandbox.json
        cat /dev/zero > .pi/filler 2>/dev/null
        sandgate allow read /data --scope project; echo "status $?"
        cmp saved .pi/sandbox.json && ls -A .pi""",
    )
    assert done.stdout.split()[2:] == ["filler", "sandbox.json"]
    assert "status 0" not in done.stdout
    assert "space" in done.stderr.lower() or "full" in done.stderr.lower()


def test_a_full_disk_under_the_audit_log_is_a_warning(world):
    done = with_own_mounts(
        world,
        """mkdir -p ~/.local/state; mount -t tmpfs -o size=64k full ~/.local/state
        cat /dev/zero > ~/.local/state/filler 2>/dev/null
        sandgate run --no-sandbox -- true && sandgate status --json""",
    )
    assert any("audit log" in warning for warning in json.loads(done.stdout)["warnings"])


def test_a_full_runtime_folder_runs_nothing(world):
    done = with_own_mounts(
        world,
        """mount -t tmpfs -o size=64k,mode=700 full "$XDG_RUNTIME_DIR"
        cat /dev/zero > "$XDG_RUNTIME_DIR/filler" 2>/dev/null
        sandgate run -- touch ran; echo $?""",
    )
    assert done.stdout == "125\n"
    assert "No space left" in done.stderr
    assert "sandgate" in done.stderr.partition("cannot start")[2]
    assert not (world.project / "ran").exists()


def test_a_read_only_config_folder_is_named(world):
    world.write(".pi/sandbox.json", CONFIG)
    done = with_own_mounts(
        world, "mount --bind .pi .pi; mount -o remount,bind,ro .pi; sandgate allow read /data --scope project"
    )
    assert "sandbox.json" in done.stderr
    assert "read-only" in done.stderr.lower()
    assert (world.project / ".pi/sandbox.json").read_text() == CONFIG


def test_mounts_that_come_and_go_do_not_stop_a_session_from_starting(world):
    world.write(
        "start.py",
        """import os, shutil
from sandbox_core.backends.bubblewrap.bwrap import make_namespaces
for _ in range(300):
    for namespace in make_namespaces(shutil.which("bwrap")):
        os.close(namespace)
""",
    )
    done = with_own_mounts(
        world,
        f"""mount --make-rshared /; mkdir a b c d e f
        until [ -e enough ]; do for it in ?; do mount -t tmpfs brief $it; done; umount -l ?; done &
        {sys.executable} start.py; echo "status $?"; touch enough; wait""",
    )
    assert done.stdout == "status 0\n"


def losing_races(world, count):
    """The real bubblewrap, except that its first sandboxes fail as they do when a mount vanishes."""
    tries = world.write(world.outside / "tries")
    wrapper = world.write(
        world.outside / "bwrap",
        f"""#!/bin/sh
        if [ "$1" = --args ] && [ "$(wc -l < {tries})" -lt {count} ]; then
            echo >> {tries}
            echo "bwrap: Can't bind mount /usr on /usr: Unable to apply mount flags" >&2
            exit 1
        fi
        exec {shutil.which("bwrap")} "$@"
        """,
    )
    wrapper.chmod(0o755)
    world.configure(bubblewrapCommand=str(wrapper))


def test_a_sandbox_is_built_again_when_a_mount_vanished_under_it(world):
    losing_races(world, 4)
    assert world.shell("echo once >> log").returncode == 0
    assert (world.project / "log").read_text() == "once\n"


def test_a_mount_that_can_never_be_bound_is_named_and_nothing_runs(world):
    losing_races(world, 10**6)
    done = world.shell("touch ran")
    assert done.returncode == 125
    assert "Can't bind mount /usr" in done.stderr
    assert not (world.project / "ran").exists()


def test_a_deleted_project_is_named_and_works_once_it_is_back(world, connect):
    agent = connect("agent")
    assert agent.run("true")["status"] == 0
    shutil.rmtree(world.project)
    with pytest.raises(UsageError, match="does not exist"):
        agent.run("true")
    assert any("deleted" in warning for warning in agent.call("status")["warnings"])
    world.write("back", "again")
    assert agent.run("cat back")["stdout"] == "again"


def test_a_stale_socket_is_replaced(world):
    places = world.locations
    for folder in (places.runtime_root, places.session_dir):
        Path(folder).mkdir(mode=0o700)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(places.socket)
    assert world.shell("echo fine").stdout == "fine\n"


def test_a_runtime_folder_that_others_can_open_is_refused(world):
    Path(world.locations.runtime_root).mkdir()
    os.chmod(world.locations.runtime_root, 0o777)
    done = world.shell("touch ran")
    assert done.returncode == 125
    assert "only you can open" in done.stderr


def test_a_session_of_an_older_release_is_refused_and_can_be_stopped(world):
    older = "import sandbox_core.version as v; v.RELEASE = '0.0.1'; import sandbox_core.daemon as d; d.main()"
    start = [sys.executable, "-I", "-c", older, str(world.project)]
    assert subprocess.run(start, env=world.env, capture_output=True, text=True, timeout=60).stdout == "ready"
    refused = world.shell("touch ran")
    assert refused.returncode == 125
    assert "0.0.1" in refused.stderr
    assert "sandgate stop" in refused.stderr
    assert world.sandgate("stop").returncode == 0
    assert world.shell("true").returncode == 0


def test_a_session_that_follows_another_global_config_runs_nothing(world):
    assert world.shell("true").returncode == 0
    done = world.shell("touch ran", env={"PI_CODING_AGENT_DIR": str(world.outside)})
    assert done.returncode == 125
    assert "PI_CODING_AGENT_DIR" in done.stderr


def test_a_frozen_session_can_be_stopped(world):
    assert world.shell("true").returncode == 0
    [session] = world.session_pids()
    os.kill(session, signal.SIGSTOP)
    assert world.sandgate("stop").returncode == 0
    eventually(lambda: not alive(session))


def test_an_idle_session_leaves_and_leaves_nothing(world):
    assert world.shell('echo x > "$TMPDIR/x"', env={"SANDGATE_IDLE_SECONDS": "2"}).returncode == 0
    eventually(lambda: not os.listdir(world.locations.runtime_root))
    assert os.listdir(world.locations.temp_root) == []
    assert os.listdir(world.project) == []


def test_a_killed_session_of_another_project_is_cleared_at_the_next_start(world):
    assert world.shell('echo x > "$TMPDIR/x"', cwd=world.outside).returncode == 0
    [killed] = world.session_pids()
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: not alive(killed))
    assert world.shell("true").returncode == 0
    for root in (world.locations.runtime_root, world.locations.temp_root):
        assert {name.partition("-")[0] for name in os.listdir(root)} == {world.locations.key}


def test_a_broken_config_runs_nothing_and_a_broken_edit_keeps_the_last_policy(world):
    config = world.write(".pi/sandbox.json", '{\n  "filesystem": [}\n')
    refused = world.shell("touch ran")
    assert refused.returncode == 125
    assert f"{config}:2:" in refused.stderr
    config.write_text(CONFIG)
    assert world.shell("touch ran").returncode == 0
    config.write_text("{ broken")
    assert world.shell("touch .env").returncode == 1
    assert world.sandgate("allow", "read", "/data", "--scope", "project").returncode != 0
    assert config.read_text() == "{ broken"
