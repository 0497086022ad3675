"""How a sandbox differs from the host, as far as the guard needs to know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Isolation:
    """Every path outside /dev and /proc must mean the same file in the sandbox as on the host."""

    # With a /dev of its own, the command may write anything in /dev/shm and open any /dev/pts terminal.
    private_devices: bool = True
    # Without one, the host's folder that stands in for /dev/shm.
    shared_memory: str | None = None
    # The command has a network namespace, which keeps its datagrams and abstract sockets to itself.
    private_network: bool = True
    # Without a PID namespace: the process whose grandchildren and their heirs the command may signal.
    spawner: int | None = None
    # As given to `trap_filter()`.
    borrows: bool = True
