"""Just enough classic BPF for a seccomp filter: for each call, the first rule that matches decides."""

import errno
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .. import syscalls

ALLOW = 0x7FFF0000
TRAP = 0x7FC00000
_ERRNO = 0x00050000

_LOAD, _AND, _RETURN = 0x20, 0x54, 0x06
_JUMP, _IF_EQUAL, _IF_ABOVE = 0x05, 0x15, 0x25
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_WORD = 0xFFFFFFFF


def fail(number: int) -> int:
    """The verdict that skips the call and gives this errno. With 0 the call seems to have worked."""
    return _ERRNO | number


@dataclass(frozen=True)
class Argument:
    """A test of 32 bits of an argument: the low ones, which are all that the kernel reads of an int."""

    index: int
    value: int
    mask: int = _WORD
    equal: bool = True
    high: bool = False


def has_any(index: int, bits: int) -> Argument:
    return Argument(index, 0, mask=bits, equal=False)


# A verdict, then the tests that must all pass for it.
Rule = tuple[int, *tuple[Argument, ...]]


def when_set(verdict: int, pointer: int, test: Argument | None = None) -> list[Rule]:
    """Rules that match when an argument is not NULL."""
    low, high = Argument(pointer, 0, equal=False), Argument(pointer, 0, equal=False, high=True)
    return [(verdict, half) if test is None else (verdict, test, half) for half in (low, high)]


def assemble(rules: Mapping[str, Sequence[Rule]], machine: str = syscalls.MACHINE) -> bytes:
    """Calls that no rule matches are allowed. Other ABIs, x32 included, and unknown calls get ENOSYS."""
    numbers = syscalls.numbers(machine)
    unknown = _instruction(_RETURN, fail(errno.ENOSYS))
    bodies = sorted((numbers[name], _body(rules[name])) for name in rules if name in numbers)
    return b"".join(
        [
            _instruction(_LOAD, _ARCHITECTURE_AT),
            _instruction(_IF_EQUAL, syscalls.audit_architecture(machine), 1, 0),
            unknown,
            _instruction(_LOAD, _NUMBER_AT),
            _instruction(_IF_ABOVE, syscalls.LAST_REVIEWED_NUMBER, 0, 1),
            unknown,
            *_search(bodies),
        ]
    )


def _search(bodies: list[tuple[int, list[bytes]]]) -> list[bytes]:
    """A binary search on the call's number: the kernel runs it for every number at installation."""
    if len(bodies) > 4:
        middle = len(bodies) // 2
        lower = _search(bodies[:middle])
        split = [_instruction(_IF_ABOVE, bodies[middle - 1][0], 0, 1), _instruction(_JUMP, len(lower))]
        return [*split, *lower, *_search(bodies[middle:])]
    code = []
    for number, body in bodies:
        code += [_instruction(_IF_EQUAL, number, 0, len(body)), *body]
    return [*code, _instruction(_RETURN, ALLOW)]


def _body(rules: Sequence[Rule]) -> list[bytes]:
    code = []
    for verdict, *tests in rules:
        rest = [_instruction(_RETURN, verdict)]
        for test in reversed(tests):
            load = [_instruction(_LOAD, _ARGUMENTS_AT + 8 * test.index + 4 * test.high)]
            if test.mask != _WORD:
                load.append(_instruction(_AND, test.mask))
            jumps = (0, len(rest)) if test.equal else (len(rest), 0)
            rest = [*load, _instruction(_IF_EQUAL, test.value, *jumps), *rest]
        code += rest
        if not tests:
            return code
    return [*code, _instruction(_RETURN, ALLOW)]


def _instruction(operation: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("<HBBI", operation, if_true, if_false, operand)
