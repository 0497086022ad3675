"""Each part of Sandgate is killed at each bad moment, 100 times in all.

Each kill takes a second or more, so SANDGATE_KILL_ROUNDS can limit those for one part and moment.
"""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from sandbox_core.errors import SandgateError
from sandbox_core.protocol.startup import READY, stop_session
from tests.support.pi import Pi, call
from tests.support.processes import children, descendants, mentioning
from tests.support.scripted_model import as_prompt
from tests.support.sessions import Talker
from tests.support.tmux import Terminal
from tests.support.world import SANDGATE, alive, eventually

pytestmark = [pytest.mark.native, pytest.mark.cold_start, pytest.mark.timeout(600)]

ROUNDS = {"session": 11, "gate": 10, "panel": 6, "agent": 6}
MOST_ROUNDS = int(os.environ.get("SANDGATE_KILL_ROUNDS", "100"))
# Long enough that a kill can land in the middle of saving it.
CONFIG = json.dumps(
    {"filesystem": {"denyWrite": ["~/escaped", *(f"name{n}/x" for n in range(1500))]}}, indent=1
)


class Scene:
    """A command that will be held, whoever runs it, and whoever is to answer."""

    def __init__(self, world, pi, victim, cleanup):
        self.world, self.pi, self.victim, self.cleanup = world, pi, victim, cleanup
        self.config = world.write(".pi/sandbox.json", CONFIG)
        self.note = world.write(world.outside / "note", "granted")
        self.watcher = self.terminal = self.panel_pid = self.actor = None

    def open_panel(self):
        self.terminal = self.cleanup.enter_context(Terminal(self.world, self.world.env))
        self.panel_pid = self.terminal.start(SANDGATE, "panel")

    def start_command(self):
        line = f"touch {self.world.home}/escaped; cat {self.note} > got; sleep 600 & echo done"
        if self.victim == "agent":
            argv = self.pi.argv("--mode", "json", "-p", as_prompt(call("bash", command=line)))
            silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            self.actor = subprocess.Popen(argv, env=self.pi.env, cwd=self.world.project, **silent)
            self.cleanup.callback(self.actor.wait)
            self.cleanup.callback(self.actor.kill)
        else:
            self.actor = self.world.start("run", "--", "sh", "-c", line)

    def reach_prompt(self):
        role = "cli" if self.victim == "panel" else "prompts"
        self.watcher = self.cleanup.enter_context(Talker.connect(self.world.locations, role))
        if self.victim == "panel":
            self.open_panel()
            eventually(lambda: self.watcher.call("status")["panels"], seconds=60)
        self.start_command()
        eventually(lambda: self.watcher.call("status")["prompts"], seconds=60)

    def begin_saving(self):
        if self.victim == "panel":
            self.terminal.wait_until_the_panel_takes_keys()
            self.terminal.press("p", "Enter")
            self.terminal.expect("Enter again")
            self.terminal.press("Enter")
        else:
            self.watcher.send("answer", prompt=self.watcher.prompt()["id"], answer="project")

    def victims(self):
        if self.victim in ("panel", "agent"):
            return [self.panel_pid if self.victim == "panel" else self.actor.pid]
        sessions = self.world.session_pids()
        if self.victim == "session":
            return sessions
        # The launcher's children hold the FUSE devices.
        return [
            relay for session in sessions for launcher in children(session) for relay in children(launcher)
        ]


def kill_once(world, pi, victim, moment, chance, session_forker):
    """The random pauses are the input: they spread the kills over the moment."""
    with contextlib.ExitStack() as cleanup:
        scene = Scene(world, pi, victim, cleanup)
        if moment == "start-up":
            if victim == "panel":
                scene.open_panel()
            scene.start_command()
            eventually(lambda: scene.victims() or scene.actor.poll() is not None, seconds=60)
            time.sleep(chance.uniform(0, 0.05 if victim == "gate" else 0.8))
        else:
            assert session_forker.start(world.locations) == READY
            scene.reach_prompt()
        if moment == "save":
            scene.begin_saving()
            time.sleep(chance.uniform(0, 0.15))
        family = [pid for session in world.session_pids() for pid in (session, *descendants(session))]
        for pid in scene.victims():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if scene.watcher:
            scene.watcher.close()

        _, errors = scene.actor.communicate(timeout=60)
        assert "Traceback" not in (errors or "")
        assert world.shell("echo recovered").stdout == "recovered\n"
    check_aftermath(world, scene, family)


def check_aftermath(world, scene, family):
    def all_gone():
        # A session that the victim was just starting may appear late.
        with contextlib.suppress(SandgateError):
            stop_session(world.locations)
        return not any(map(alive, family + mentioning(world.root)))

    eventually(all_gone, seconds=30, what="every process to end")
    assert str(world.root) not in Path("/proc/self/mountinfo").read_text()
    assert not (world.home / "escaped").exists()
    saved = json.loads(scene.config.read_text())["filesystem"]
    granted = saved.pop("allowRead", None)
    assert granted in (None, [".", str(world.outside)])
    assert saved == json.loads(CONFIG)["filesystem"]
    assert os.listdir(scene.config.parent) == ["sandbox.json"]
    got = world.project / "got"
    assert granted or not (got.exists() and got.read_text())
    got.unlink(missing_ok=True)


@pytest.mark.parametrize("moment", ["start-up", "prompt", "save"])
@pytest.mark.parametrize("victim", list(ROUNDS))
def test_a_kill_leaves_nothing_behind(world, pi_cache, session_forker, victim, moment):
    chance = random.Random(f"{victim} {moment}")
    with Pi(world, cache=pi_cache) as pi:
        for _ in range(min(ROUNDS[victim] + ((victim, moment) == ("session", "save")), MOST_ROUNDS)):
            kill_once(world, pi, victim, moment, chance, session_forker)
