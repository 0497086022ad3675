import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.errors import SessionError
from sandbox_core.protocol import quick_json, wire
from tests.support.world import REPOSITORY

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters())
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(values)
def test_it_agrees_with_the_json_package(value):
    text = quick_json.dumps(value)
    assert text == json.dumps(value, separators=(",", ":"))
    assert quick_json.loads(text.encode()) == quick_json.loads(f" {text}\r".encode()) == json.loads(text)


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
assert not {{"json", "re", "enum"}} & sys.modules.keys()
quick_json.loads({line.encode()!r})
"""
    failed = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True)
    assert "JSONDecodeError" in failed.stderr.splitlines()[-1]
