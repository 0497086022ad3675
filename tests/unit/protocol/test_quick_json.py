import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.errors import SessionError
from sandbox_core.protocol import quick_json, wire
from sandbox_core.protocol.replies import RunResult, Welcome
from sandbox_core.version import RELEASE
from tests.support.world import REPOSITORY

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters())
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(values)
def test_it_agrees_with_the_json_package(value):
    text = quick_json.dumps(value)
    assert text == quick_json.dump_plain(value) == json.dumps(value, separators=(",", ":"))
    assert quick_json.load_plain(text) in (None, value)
    assert quick_json.loads(text.encode()) == quick_json.loads(f" {text}\r".encode()) == json.loads(text)


@pytest.mark.parametrize("value", ["\udcff\x7f\0é😀", float("inf"), 1e100, (1, 2), {1: True}])
def test_unusual_values_are_written_as_the_package_writes_them(value):
    assert quick_json.dump_plain([value]) == json.dumps([value], separators=(",", ":"))


@given(st.lists(st.sampled_from(['"a"', '"}"', *'{}[]":,-01_ ', "true", "null"]), max_size=12).map("".join))
def test_the_plain_reader_takes_nothing_that_the_package_would_read_otherwise(inner):
    for text in (inner, f'{{"k":{inner}}}'):
        if (message := quick_json.load_plain(text)) is not None:
            assert repr(message) == repr(json.loads(text))


def test_the_replies_to_a_command_that_simply_runs_need_no_package():
    for reply in (Welcome(version=1, release=RELEASE, pid=7), RunResult(status=-9)):
        message = {"id": 1, "ok": reply.model_dump()}
        assert quick_json.load_plain(quick_json.dumps(message)) == message


@given(st.binary(max_size=40) | st.text('{}[]":,\\u0 1e-tn', max_size=20).map(str.encode))
def test_any_line_is_a_message_or_a_clear_error(line):
    try:
        message = wire.decode(line)
    except SessionError as error:
        assert "JSON object" in error.message
    else:
        assert message == json.loads(line)


@given(st.lists(st.binary(max_size=12), max_size=12))
def test_lines_do_not_depend_on_how_the_stream_was_cut(chunks):
    lines, taken = wire.Lines(), []
    for chunk in chunks:
        lines.feed(chunk)
        taken += iter(lines.take, None)
    assert taken == b"".join(chunks).split(b"\n")[:-1]


@pytest.mark.parametrize("line", ['{"a" 1}', '{"a":"'])
def test_a_mistake_is_reported_before_the_package_is_loaded(line):
    script = f"""
import sys; sys.path.append({str(REPOSITORY)!r})
from sandbox_core.protocol import client, quick_json
quick_json.loads(quick_json.dumps({{"env": {{"A": "b"}}, "timeout": None}}).encode())
assert not {{"json", "_json", "re", "enum"}} & sys.modules.keys()
quick_json.loads({line.encode()!r})
"""
    failed = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True)
    assert "JSONDecodeError" in failed.stderr.splitlines()[-1]
