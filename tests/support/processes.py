"""Looking at the processes that a test started, through /proc.

A process may end between any two reads, which `Path.glob` does not allow for.
"""

import contextlib
import os
import signal
from pathlib import Path

# glibc keeps signals 32 and 33 for itself, and `make` starts its children with them ignored.
LIBC_SIGNALS = 0b11 << 31


def children(pid):
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def descendants(pid):
    return [one for child in children(pid) for one in (child, *descendants(child))]


def mentioning(text):
    """Processes whose arguments hold `text`, such as a world's own folder."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if str(text).encode() in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.append(int(pid))
    return found


@contextlib.contextmanager
def stopped(pids):
    def send(pid, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    with contextlib.ExitStack() as resuming:
        for pid in pids:
            resuming.callback(send, pid, signal.SIGCONT)
            send(pid, signal.SIGSTOP)
        yield


def usage(pid):
    """Descriptors, threads, and resident and peak memory in MB."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "threads": int(status["Threads"]),
        "memory": int(status["VmRSS"].split()[0]) / 1024,
        "peak": int(status["VmHWM"].split()[0]) / 1024,
    }
