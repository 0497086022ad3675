from sandbox_core.network.base import Server
from sandbox_core.network.ports.servers import SETTLE_SECONDS, ServerWatch


def test_only_a_port_that_stays_open_counts():
    now = 0.0
    watch = ServerWatch(lambda: now)

    def settled(*open_ports, reported=True):
        return watch.settled(lambda: frozenset(open_ports), lambda _: False, reported=reported)

    for port in (3000, 4000, 5000):
        watch.listening(port)
    assert settled(3000, 4000, 5000) == []
    now += SETTLE_SECONDS
    watch.listening(4000)
    assert settled(3000, 4000) == [Server(3000)]
    assert settled(8080, 40000, reported=False) == []
    now += SETTLE_SECONDS
    assert settled(8080, 40000, reported=False) == [Server(8080), Server(40000, ephemeral=True)]
