"""What it costs to end TLS for a credential's host, beside a tunnel to the same server."""

from functools import partial

from tests.benchmarks.report import SUBJECT, Row
from tests.benchmarks.timing import interleaved, temporary_world
from tests.support.forge import NAMES, TOKEN
from tests.support.servers import Servers, make_certificate

TUNNEL = "A tunnel"
ROUNDS = 3
MEGABYTES = 200
CURL = 'curl -sSf -H "Authorization: Bearer $GH_TOKEN"'


def measure():
    with temporary_world() as world, Servers() as servers:
        certificate, tls = make_certificate(world.outside, NAMES)
        (world.outside / "large").write_bytes(bytes(range(256)) * 4096 * MEGABYTES)
        (world.outside / "empty").touch()
        ports = {name: servers.files(world.outside, tls=tls).port for name in (TUNNEL, SUBJECT)}
        world.env |= {"GH_TOKEN": TOKEN, "CURL_CA_BUNDLE": str(certificate)}
        mask = {"name": "GH_TOKEN", "mode": "mask", "injectHosts": [f"localhost:{ports[SUBJECT]}"]}
        world.configure(network={"allowedDomains": ["localhost"]}, credentials={"envVars": [mask]})

        def fetch(port, path):
            world.shell(f"{CURL} 'https://localhost:{port}/{path}' >/dev/null", check=True)

        def row(work, path):
            contenders = {name: partial(fetch, port, path) for name, port in ports.items()}
            return Row(work, "ms", interleaved(contenders, ROUNDS), TUNNEL)

        return [
            row(f"A command that downloads {MEGABYTES} MB", "large"),
            row("A command that makes 500 requests on one connection", "empty?[1-500]"),
        ]
