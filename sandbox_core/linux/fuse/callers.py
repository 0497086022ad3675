"""Facts about the thread that made a call."""

import signal

from ..syscalls import AT_EMPTY_PATH, NUMBERS

# A handler for any other signal, such as SIGCHLD, waits: few programs retry an interrupted `open`.
# The kernel turns every signal that would be fatal into SIGKILL, except those that dump core.
_ENDING = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT)
_ENDING_MASK = sum(1 << (number - 1) for number in _ENDING)
# Each with the place of its flags among the arguments.
_STAT_CALLS = {"stat": None, "lstat": None, "newfstatat": 3, "statx": 2}


def fact_about(thread: int, name: str) -> str | None:
    """One of its files in /proc. None if the thread has gone, or is hidden from us."""
    try:
        with open(f"/proc/{thread}/{name}", "rb", buffering=0) as file:
            return file.read(8192).decode(errors="replace")
    except OSError:
        return None


def program_of(thread: int) -> str | None:
    name = fact_about(thread, "comm")
    return name.rstrip("\n") if name else None


def process_of(thread: int) -> int | None:
    number = (fact_about(thread, "status") or "").partition("\nTgid:\t")[2].partition("\n")[0]
    return int(number) if number else None


def stats_a_path(thread: int) -> bool:
    """Whether it is in a `stat` of a path. A call for attributes does not say so itself."""
    number, *arguments = (fact_about(thread, "syscall") or "running").split()
    for name, flags in _STAT_CALLS.items():
        if number == str(NUMBERS.get(name)):
            return flags is None or not int(arguments[flags], 16) & AT_EMPTY_PATH
    return False


def is_told_to_end(thread: int) -> bool:
    status = fact_about(thread, "status")
    if status is None:
        return True
    fields = dict(line.split(":\t", 1) for line in status.split("\n") if line.startswith(("Sig", "Shd")))
    pending = int(fields["SigPnd"], 16) | int(fields["ShdPnd"], 16)
    return bool(pending & ~int(fields["SigBlk"], 16) & _ENDING_MASK)
