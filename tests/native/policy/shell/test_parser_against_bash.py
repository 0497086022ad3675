"""Whatever the parser claims to understand, the real bash must run in just that way."""

import shutil
import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sandbox_core.policy.shell.parser import parse
from sandbox_core.policy.shell.words import NotUnderstood

pytestmark = pytest.mark.native

# With no PATH, every command reaches this handler, which records it in one write and runs nothing.
RECORDER = """
command_not_found_handle() {
    local record word
    for word; do record+="${word//$'\\n'/$'\\3'}"$'\\4'; done
    printf '%s\\2' "$record" >&9
}
exec 9>&1 >/dev/null 2>&1
PATH=/nonexistent
"""
FRAGMENTS = [
    *("p", "q", "-x", "1", "2", "é", "\u00a0", "a=b", "%", "@", "+", ",", "!", "#", "]", "{", "}", "{}", "$"),
    *(" ", " ", " ", " ", "\t", "\n", "\\\n", "\\", "\\ ", "\\;", "\\#", "\\'", '\\"', "\\\\"),
    *("'", '"', "''", '""', "'a b'", '"a b"', "'a\nb'", '"a\\\nb"', '"\\$q"', '"\\q"', '"a$"', "';q'", "`"),
    *(";", "; ", "&", " && ", "|", " | ", "|&", "(", ")", " 2>&1", " >/dev/null", " </dev/null", ">&2"),
]


def run_by_bash(line, folder):
    ran = subprocess.run(
        [shutil.which("bash"), "-c", RECORDER + line], cwd=folder, env={}, input=b"", capture_output=True
    )
    records = ran.stdout.decode().replace("\3", "\n").split("\2")[:-1]
    return sorted(tuple(record.split("\4")[:-1]) for record in records)


def is_valid(line):
    return subprocess.run(["bash", "-n", "-c", line], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bash")


def test_the_recorder_sees_commands(folder):
    assert run_by_bash("p 'a\nb' | q; r &", folder) == [("p", "a\nb"), ("q",), ("r",)]


@settings(max_examples=max(300, settings().max_examples))
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=10))
def test_bash_runs_the_stages_that_the_parser_found(folder, fragments):
    line = "p " + "".join(fragments)
    try:
        stages = parse(line)
    except NotUnderstood:
        assume(False)
    # bash resolves a name with a slash or a percent sign without calling the handler.
    assume(all(word.exact for stage in stages for word in stage.words))
    assume(not any(mark in stage.program for stage in stages for mark in "/%") and "||" not in line)
    expected, ran = sorted(stage.fixed for stage in stages), run_by_bash(line, folder)
    # bash stops at a syntax error that the grammar forgave, which runs less, never more.
    assert ran == expected or (set(ran) <= set(expected) and not is_valid(line))
