"""The filters' logic, run by a small interpreter, so that arm64's is tested on any machine."""

import errno
import os
import re
import struct
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_core.linux import syscalls
from sandbox_core.linux.guard.bpf import ALLOW, TRAP, Argument, assemble, fail
from sandbox_core.linux.guard.filters import deny_filter, trap_filter
from sandbox_core.linux.guard.service import HANDLERS

MACHINES = ["x86_64", "aarch64"]


def verdict(program, number, *arguments, machine=syscalls.MACHINE):
    architecture = syscalls.audit_architecture(machine)
    data = struct.pack("<II8x6Q", number, architecture, *arguments, *[0] * (6 - len(arguments)))
    code, at, value = list(struct.iter_unpack("<HBBI", program)), 0, 0
    while True:
        operation, if_true, if_false, operand = code[at]
        at += 1
        match operation:
            case 0x06:
                return operand
            case 0x20:
                (value,) = struct.unpack_from("<I", data, operand)
            case 0x54:
                value &= operand
            case 0x05:
                at += operand
            case 0x15 | 0x25:
                at += if_true if (value == operand if operation == 0x15 else value > operand) else if_false


small = st.integers(0, 3)
arguments = st.builds(
    Argument, st.integers(0, 5), small, st.sampled_from([1, 3, 2**32 - 1]), st.booleans(), st.booleans()
)
rules = st.lists(
    st.builds(
        lambda number, tests: (fail(number), *tests), st.integers(1, 99), st.lists(arguments, max_size=3)
    ),
    max_size=3,
)


@pytest.mark.parametrize("machine", MACHINES)
@settings(max_examples=40)
@given(
    table=st.dictionaries(st.sampled_from(sorted(syscalls.numbers("x86_64"))), rules, max_size=12),
    halves=st.lists(st.tuples(small, small), min_size=6, max_size=6),
)
def test_the_first_matching_rule_decides(machine, table, halves):
    program, numbers = assemble(table, machine), syscalls.numbers(machine)
    values = [low | high << 32 for low, high in halves]
    for name in {*table, "openat"} & numbers.keys():
        matching = (
            result
            for result, *tests in table.get(name, ())
            if all((halves[t.index][t.high] & t.mask == t.value) == t.equal for t in tests)
        )
        assert verdict(program, numbers[name], *values, machine=machine) == next(matching, ALLOW)


def test_another_architectures_calls_fail():
    assert verdict(assemble({}, "x86_64"), 1, machine="aarch64") == fail(errno.ENOSYS)


@pytest.mark.parametrize("borrows", [True, False])
def test_every_trapped_call_has_a_handler(borrows):
    program = trap_filter(shared_processes=True, scoped_signals=False, borrows=borrows)
    samples = [(1, 1, 1, 1, 1), (17, 8), (syscalls.CLONE_FILES,)]
    trapped = {n for n in range(500) for sample in samples if verdict(program, n, *sample) == TRAP}
    assert len(trapped) > 30
    assert trapped <= HANDLERS.keys()


@pytest.mark.parametrize("flags", [os.O_RDONLY, os.O_DIRECTORY | os.O_CLOEXEC, os.O_PATH | os.O_WRONLY])
def test_reads_are_never_trapped(flags):
    assert verdict(trap_filter(), syscalls.NUMBERS["openat"], 0, 0, flags) == ALLOW


def test_without_a_guard_only_stream_pairs_remain_of_unix_sockets():
    program, numbers = deny_filter(unix_sockets=False), syscalls.NUMBERS
    assert verdict(program, numbers["socket"], 1, 1) == fail(errno.EACCES)
    assert [verdict(program, numbers["socketpair"], 1, kind) == ALLOW for kind in (1, 2, 3, 5)] == [
        True,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("machine", "header"), [(syscalls.MACHINE, "asm/unistd.h"), ("aarch64", "asm-generic/unistd.h")]
)
def test_the_numbers_are_the_kernels(machine, header):
    ours = syscalls.numbers(machine)
    source = f"#include <{header}>\n" + "\n".join(
        f"@{name} __NR_{name}" for name in syscalls.numbers("x86_64")
    )
    wanted = ["-D__ARCH_WANT_RENAMEAT=", "-D__ARCH_WANT_SYS_CLONE3=", "-D__ARCH_WANT_NEW_STAT="]
    expanded = subprocess.run(["gcc", "-E", "-P", *wanted, "-"], input=source, text=True, capture_output=True)
    theirs = {name: int(number) for name, number in re.findall(r"@(\w+) (\d+)", expanded.stdout)}
    assert {**theirs, "fchmodat2": 452} == ours
