"""The real panel in a pseudo-terminal, timed by when the text reaches that terminal."""

import os
import statistics
import time

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import AuditLog
from sandbox_core.protocol.client import Client
from sandbox_core.protocol.startup import stop_session
from tests.benchmarks.contenders import installed_sandgate
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import temporary_world
from tests.support.panel_terminal import Terminal

EMPTY_APP = "Empty Textual app"
LOG_ENTRIES = 100_000
BURST_SECONDS = 5
HOME_KEY, END_KEY = b"\x1b[H", b"\x1b[F"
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


def _activity(world):
    stop_session(world.locations)
    world.configure(filesystem={"denyWrite": ["*.pem"]})
    os.unlink(world.locations.audit_log)
    log = AuditLog(world.locations.audit_log)
    for index in range(LOG_ENTRIES):
        target = f"/srv/{'entry' if index else 'oldest'}-{index}"
        log.append(AuditEntry(time=index, action="read", target=target, decision="allow", by="rule"))
    log.close()
    with Terminal(world) as terminal, Client.connect(world.locations, "agent", name="bench") as agent:
        terminal.wait_for("Latest")
        loading = terminal.key_ms(b"2", f"{LOG_ENTRIES:,}")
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
        return [*_opening(world), *_prompts(world), *_activity(world)]
