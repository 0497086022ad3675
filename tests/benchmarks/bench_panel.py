"""The real panel in a pseudo-terminal, timed by when the text reaches that terminal."""

import contextlib
import statistics
import time
from pathlib import Path

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import AuditLog
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.startup import stop_session
from tests.benchmarks.contenders import installed_sandgate
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import temporary_world
from tests.support.panel_terminal import Terminal
from tests.support.world import SANDGATE

EMPTY_APP = "Empty Textual app"
LOG_ENTRIES = 100_000
BURST_SECONDS = 5
HOME_KEY, END_KEY = b"\x1b[H", b"\x1b[F"
SESSIONS = 10
UP_KEY, DOWN_KEY = b"\x1b[A", b"\x1b[B"
ALL_NOTE = (
    "`sandgate --all` shows the project with that log, while nine others are each refused ten times a second."
)
NOTE = "The panel runs in a 60×40 pseudo-terminal; a time ends when the text reaches it."

_EMPTY = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("write path")
Empty().run()
"""
_BURST = f"""
import time
started = time.monotonic()
for index in range({BURST_SECONDS * 1000}):
    time.sleep(max(0, started + index / 1000 - time.monotonic()))
    try:
        open(f"burst-{{index}}.pem", "w")
    except OSError:
        pass
"""


def _opening_ms(world, argv):
    started = time.time()
    with Terminal(world, argv) as terminal:
        return (terminal.wait_for("write path") - started) * 1000


def _opening(world):
    cold, warm, empty = [], [], []
    sandgate = installed_sandgate(world)
    for _ in range(5):
        stop_session(world.locations)
        cold.append(_opening_ms(world, (sandgate,)))
        warm.append(_opening_ms(world, (sandgate,)))
        empty.append(_opening_ms(world, (sandgate.with_name("python"), "-I", "-c", _EMPTY)))
    for work, samples, target in (
        ("Opening the panel", warm, 1.4),
        ("The same, starting its session too", cold, None),
    ):
        figures = {SUBJECT: statistics.median(samples), EMPTY_APP: statistics.median(empty)}
        yield Row(work, "ms", figures, EMPTY_APP, target, note=NOTE)


def _prompts(world):
    samples = []
    with Terminal(world) as terminal, Client.connect(world.locations, "agent", name="bench") as agent:
        terminal.wait_for("write path")
        for index in range(15):
            terminal.drain(1)
            file = world.write(world.outside / f"file-{index}.txt")
            request = agent.send(
                "run", argv=["bash", "-c", 'echo $EPOCHREALTIME > asked; : < "$0"', str(file)]
            )
            shown = terminal.wait_for("Abort")
            samples.append((shown - float((world.project / "asked").read_text())) * 1000)
            agent.call("cancel", request=request)
    yield Row("From an access to its prompt", "ms", {SUBJECT: statistics.median(samples)}, at_most=100)
    yield Row("The same, for the first prompt", "ms", {SUBJECT: samples[0]}, at_most=100)


def _write_long_log(world):
    stop_session(world.locations)
    world.configure(filesystem={"denyWrite": ["*.pem"]})
    for path in (world.locations.audit_log, world.locations.command_log):
        Path(path).unlink(missing_ok=True)
    log = AuditLog(world.locations.audit_log)
    for index in range(LOG_ENTRIES):
        target = f"/srv/{'entry' if index else 'oldest'}-{index}"
        # Ten decisions for each command.
        run = {
            "run": str(index // 10),
            "command": f"make {'target' if index > 9 else 'oldest'}-{index // 10}",
        }
        log.append(AuditEntry(time=index, action="read", target=target, decision="allow", by="rule", **run))
    log.close()


def _every_project(world):
    _write_long_log(world)
    others = [world.write(world.home / "work" / f"z{index}" / "x").parent for index in range(1, SESSIONS)]
    file = world.write(world.outside / "wanted.txt")
    with contextlib.ExitStack() as stack:
        agents = [
            stack.enter_context(Client.connect(world.locations.at(str(project)), "agent", name="bench"))
            for project in (world.project, *others)
        ]
        terminal = stack.enter_context(Terminal(world, (SANDGATE, "--all")))
        terminal.wait_for(f"+{SESSIONS - 1}")
        terminal.key_ms(b"2", f"{LOG_ENTRIES // 10:,}")
        for agent in agents[1:]:
            agent.send("run", shell="for i in $(seq 300); do touch $i.pem; sleep 0.1; done 2>/dev/null")
        terminal.drain(2)
        yield _keys("A key in the timeline", terminal, (HOME_KEY, "oldest-0"), (END_KEY, "target-9999"))
        terminal.key_ms(b"d", "entry-99999")
        yield _keys("A key in the feed", terminal, (HOME_KEY, "/srv/oldest"), (END_KEY, "entry-99999"))
        for agent in agents:
            agent.send("run", argv=["cat", str(file)])
        terminal.wait_for(f"1 of {SESSIONS}")
        terminal.drain(1.5)
        yield _keys("A key in a prompt", terminal, (DOWN_KEY, "❯"), (UP_KEY, "❯"))


def _keys(work, terminal, *presses):
    samples = []
    for key, text in presses * 15:
        terminal.drain(0.07)
        samples.append(terminal.key_ms(key, text))
    return Row(
        f"{work}, with {SESSIONS} sessions",
        "ms",
        {SUBJECT: statistics.median(samples)},
        at_most=50,
        note=ALL_NOTE,
    )


def _activity(world):
    _write_long_log(world)
    with Terminal(world) as terminal, Client.connect(world.locations, "agent", name="bench") as agent:
        terminal.wait_for("Latest")
        loading = terminal.key_ms(b"2d", f"{LOG_ENTRIES:,}")
        agent.send("run", argv=["python3", "-c", _BURST])
        terminal.wait_for("burst-")
        samples, deadline = [], time.monotonic() + BURST_SECONDS - 0.5
        while time.monotonic() < deadline:
            for key, text in ((HOME_KEY, "oldest-"), (END_KEY, "burst-")):
                samples.append(terminal.key_ms(key, text))
                terminal.drain(0.07)
    yield Row(f"Loading {LOG_ENTRIES:,} log entries, in the background", "ms", {SUBJECT: loading})
    work = "A key in that list, under 1,000 refusals a second"
    yield Row(work, "ms", {SUBJECT: statistics.median(samples)}, at_most=50)
    yield Row("The slowest such key", "ms", {SUBJECT: max(samples)})


def measure():
    with temporary_world() as world:
        return [*_opening(world), *_prompts(world), *_activity(world), *_every_project(world)]
