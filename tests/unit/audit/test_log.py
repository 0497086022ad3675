import json
import os
import resource
import signal
import stat
import threading
from pathlib import Path

import pytest

from sandbox_core.audit.entry import AuditEntry
from sandbox_core.audit.log import MAX_TEXT, OLD_FILES, AuditLog, AuditReader, read_command_log, read_entries

FIXTURE = Path(__file__).parents[2] / "fixtures" / "audit-v1.jsonl"
TOKEN = "Zq" * 18


def entry(target="/a", action="read", **fields):
    return AuditEntry(time=1.5, action=action, target=target, decision="allow", by="rule", **fields)


def targets(entries):
    return [found.target for found in entries]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "audit" / "log.jsonl")


@pytest.fixture
def log(path):
    made = AuditLog(path, max_bytes=2000)
    yield made
    made.close()


def test_entries_come_back_as_stored_and_only_to_their_owner(log, path):
    assert read_entries(path, 5) == []
    stored = [log.append(entry(name, scope="project")) for name in ("/a\nb", "/caf\udce9", "/日本😀")]
    assert read_entries(path) == stored
    assert read_entries(path, 2) == stored[1:]
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode) == 0o700


def test_a_log_of_commands_of_the_first_format_opens():
    change, end, late = read_command_log(str(FIXTURE.with_name("commands-v1.jsonl")), 10)
    assert (change.run, change.change, change.paths) == (end.run, 3, 41)
    assert (end.status, late.timed_out, late.target) == (0, True, "cat caf\udce9")


def test_a_log_of_the_first_format_opens():
    entries = read_entries(str(FIXTURE))
    assert [found.by for found in entries] == ["rule", "user", "reviewer", "timeout", "nobody", "user"]
    assert (entries[1].scope, entries[2].escalated, entries[3].target) == ("project", True, "/data/caf\udce9")


def test_a_torn_line_costs_only_itself(log, path):
    log.append(entry("/1"))
    log.close()
    with open(path, "ab") as file:
        file.write(b'\xff\0junk\n[]\n{"v":1,"time":2,"act')
    os.chmod(path, 0o644)
    assert targets(read_entries(path)) == ["/1"]
    log.append(entry("/2"))
    assert targets(read_entries(path)) == ["/1", "/2"]
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600


def test_rotation_bounds_the_size_and_keeps_the_order(log, path):
    for number in range(300):
        log.append(entry(f"/{number}"))
    assert len(os.listdir(os.path.dirname(path))) == OLD_FILES + 1
    kept = targets(read_entries(path))
    assert 60 < len(kept) < 110
    assert kept == [f"/{number}" for number in range(300 - len(kept), 300)]


def test_a_follower_sees_each_entry_once_across_rotations(log, path):
    reader = AuditReader(path)
    seen = reader.latest()
    for number in range(100):
        log.append(entry(f"/{number}"))
        seen += reader.added() if number % 7 == 1 else []
    reader.close()
    assert targets(seen) == [f"/{number}" for number in range(100)]


def test_writers_that_share_a_file_lose_nothing(path):
    def write(name):
        log = AuditLog(path, max_bytes=30_000)
        for number in range(200):
            log.append(entry(f"/{name}/{number}"))
        log.close()

    threads = [threading.Thread(target=write, args=(name,)) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(targets(read_entries(path)))) == 800


def test_a_full_disk_is_reported_and_the_gap_is_recorded(log, path):
    log.append(entry("/before"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) + 20, limits[1]))
    try:
        returned = [log.append(entry("/lost")) for _ in range(3)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert targets(returned) == ["/lost"] * 3
    assert path in log.problem
    log.append(entry("/after"))
    before, gap, after = read_entries(path)
    assert (before.target, after.target, log.problem) == ("/before", "/after", None)
    assert gap.reason.endswith(": 3.")


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: os.symlink("../other", path)])
def test_only_a_plain_file_is_written(log, path, tmp_path, plant):
    os.mkdir(os.path.dirname(path))
    plant(path)
    log.append(entry())
    assert "cannot be written" in log.problem
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    "line",
    [
        f"GITHUB_TOKEN={TOKEN} gh pr list",
        f"export OPENAI_KEY='{TOKEN}'",
        f"tool --password {TOKEN} x",
        f"tool --api-key={TOKEN}",
        f'curl -H "Authorization: Basic {TOKEN}" example.com',
        f"curl -H 'X-Api-Key: {TOKEN}' example.com",
        f"curl -u me:{TOKEN} example.com",
        f"""curl -d '{{"password": "{TOKEN}"}}' example.com""",
        f"curl 'https://example.com/p?a=1&q={TOKEN}'",
        f"curl example.com/p?q={TOKEN}",
        f"curl 127.0.0.1:8080/p?q={TOKEN}",
        f"git clone https://me:{TOKEN}@example.com/r",
        f"mysql -u me -p{TOKEN} db",
        f"echo ghp_{TOKEN} sk-{TOKEN} eyJ{TOKEN}.{TOKEN}.{TOKEN}",
        f"echo '-----BEGIN RSA PRIVATE KEY-----\n{TOKEN}\n-----END RSA PRIVATE KEY-----'",
        "x" * (MAX_TEXT - 20) + f" ghp_{TOKEN}",
    ],
    ids=lambda line: line[:24],
)
def test_tokens_never_reach_the_file(log, path, line):
    stored = log.append(entry(line, "command", command=line, rule=line, reason=f"`{line}` asks."))
    assert "ZqZq" not in Path(path).read_text() + json.dumps(stored.model_dump())
    assert stored.command[:4] == line[:4]


@pytest.mark.parametrize(
    "line", ["git commit -m 'fix token parsing'", "mkdir -p a/b", "docker run -u 1000:1000 x", "ls a?.txt"]
)
def test_ordinary_commands_stay_as_they_are(log, line):
    assert log.append(entry(command=line)).command == line


def test_a_path_stays_exact_and_a_huge_command_is_cut(log):
    stored = log.append(entry("/data/token=1", command="a " * 1_000_000))
    assert (stored.target, len(stored.command), stored.command[-1]) == ("/data/token=1", MAX_TEXT, "…")
