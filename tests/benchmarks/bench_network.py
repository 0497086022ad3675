"""A download and a new connection through each sandbox's proxy, to a server on loopback."""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from sandbox_core.policy.decide import decide
from sandbox_core.policy.network_hosts import connect_request
from tests.benchmarks.contenders import peer_program
from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world
from tests.support.network import network_policy
from tests.support.servers import Servers
from tests.support.world import SANDGATE

HOST = "127.0.0.1"
ROUNDS = 5
BLOCK = memoryview(bytes(1024 * 1024))
DIRECT = "No sandbox"

CODEX_CONFIG = f"""
default_permissions = "bench"
[features]
network_proxy = true
[permissions.bench]
extends = ":workspace"
[permissions.bench.network]
enabled = true
[permissions.bench.network.domains]
"{HOST}" = "allow"
"""


def send_what_is_asked(connection):
    count = int(connection.recv(100))
    while count:
        count -= connection.send(BLOCK[:count])


def launchers(world):
    """The words that put a command in each sandbox, with the server's address allowed."""
    readable = [".", sys.prefix, sys.base_prefix]
    world.configure(filesystem={"allowRead": readable}, network={"allowedDomains": [HOST]})
    world.write(world.home / ".codex/config.toml", CODEX_CONFIG)
    settings = {
        "network": {"allowedDomains": [HOST], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    srt_settings = world.write(world.root / "srt.json", json.dumps(settings))
    codex, srt = peer_program("codex"), peer_program("srt")
    return {
        DIRECT: ["env"],
        SUBJECT: [SANDGATE, "run", "--"],
        "Codex": codex and [codex, "sandbox", "-P", "bench", "--"],
        "sandbox-runtime": srt and [srt, "--settings", srt_settings, "--"],
    }


def proxy_rows():
    with temporary_world() as world, Servers() as servers:
        client = shutil.copy(Path(__file__).with_name("network_client.py"), world.project)
        command = [sys.executable, "-I", client, HOST, str(servers.start(send_what_is_asked).port)]
        contenders = launchers(world)
        samples = {name: [] for name, words in contenders.items() if words}
        problems = {}
        for _ in range(ROUNDS):
            for name in samples:
                done = subprocess.run(
                    [*contenders[name], *command],
                    cwd=world.project,
                    env=world.env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=120,
                )
                if done.returncode == 0:
                    samples[name].append([float(figure) for figure in done.stdout.split()])
                else:
                    assert name not in (SUBJECT, DIRECT), done.stderr
                    problems[name] = f"{name} failed: {done.stderr.strip()[-200:]}"

    def medians(column):
        found = {name: [row[column] for row in samples.get(name, ())] for name in contenders}
        return {name: statistics.median(figures) if figures else None for name, figures in found.items()}

    connecting = medians(1)
    direct = connecting.pop(DIRECT)
    added = {name: figure and figure - direct for name, figure in connecting.items()}
    return [
        Row("Download 500 MB", "MB/s", medians(0), "Codex", at_least=1.2, note="; ".join(problems.values())),
        Row("Time added to a new connection", "ms", added, "Codex", at_most=1),
    ]


def decision_row():
    names = [f"*.site{number}.example.com" for number in range(10_000)]
    policy = network_policy(names[::2], names[1::2])
    requests = [connect_request(f"www.site{number}.example.com") for number in range(0, 20_000, 20)]
    # Milliseconds for a thousand are microseconds for one.
    figures = interleaved({SUBJECT: lambda: [decide(policy, request) for request in requests]}, 9)
    return Row("Decide on a host, with 10,000 entries", "µs", figures, at_most=50)


def measure():
    return [*proxy_rows(), decision_row()]
