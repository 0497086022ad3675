"""The marks around a command's output, wherever the engine happens to cut the stream."""

import socket
import tempfile

from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.backends.docker.process import MarkedStream

MARK = b"\xff0123456789abcdef"
# Full of beginnings of the mark, and never all of it.
OUTPUT = st.lists(st.sampled_from([b"\xff", MARK[:5], MARK[:-1] + b"x", b"line\n"])).map(b"".join)


@given(OUTPUT, OUTPUT, st.lists(st.integers(1, 30), min_size=1))
def test_only_the_marks_are_taken_out(during, after, sizes):
    data = b"engine's words" + MARK + b"000" + during + MARK + b"137" + after
    # Datagrams keep their sizes, as reads of a pipe need not.
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs, tempfile.TemporaryFile() as sink:
        stream = MarkedStream(theirs.makefile("rb"), sink.fileno(), MARK, lambda: None)
        stream.thread.start()
        while data:
            sizes.append(size := sizes.pop(0))
            ours.send(data[:size])
            data = data[size:]
        ours.send(b"")
        stream.thread.join(30)
        sink.seek(0)
        assert (stream.preamble, sink.read(), stream.status) == (b"engine's words", during + after, 137)
