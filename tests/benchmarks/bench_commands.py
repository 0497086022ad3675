"""The audit log under a burst, and the cost of judging a command line."""

import time

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import AuditLog, read_entries
from sandbox_core.policy.decide import decide
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world
from tests.support.commands import bare_policy, command

ENTRIES = 100_000


def _entry(number):
    return AuditEntry(
        time=time.time(),
        action="read",
        target=f"/data/reference/{number}.txt",
        decision="deny",
        by="nobody",
        reason="No rule allows reading it.",
        command=f"TOKEN=dummy tool --part {number // 100} https://example.com/data?page=1",
    )


def measure():
    with temporary_world() as world:
        log = AuditLog(world.locations.audit_log)
        started = time.perf_counter()
        for number in range(ENTRIES):
            log.append(_entry(number))
        written = time.perf_counter()
        assert len(read_entries(log.path, ENTRIES)) == ENTRIES
        read = time.perf_counter()
        log.close()
    policy, request = bare_policy(plain=["cargo test"]), command("cd a && cargo test --all 2>&1 | tail -n 20")
    return [
        Row("Audit log: appending", "entries/s", {SUBJECT: ENTRIES / (written - started)}, at_least=1000),
        Row(f"Audit log: reading back {ENTRIES:,} entries", "ms", {SUBJECT: (read - written) * 1000}),
        Row(
            "Judging a three-stage command",
            "ms",
            interleaved({SUBJECT: lambda: decide(policy, request)}, 200),
        ),
    ]
