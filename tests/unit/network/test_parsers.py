"""Whatever arrives, a parser waits for more, refuses, or gives a host in its one spelling."""

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.network.explanations import ConnectionRefusal, malformed
from sandbox_core.network.proxy import http_messages, socks
from sandbox_core.policy.network_hosts import normal_host

HTTP = [
    b"CONNECT example.com:443 HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\n\r\n",
    b"GET http://u:p@[::1]:80/a?b#c HTTP/1.1\r\nHost: x\r\nConnection: keep-alive\r\n\r\n",
    b"PUT http://example.com HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
    b"POST https://example.com?q HTTP/1.0\r\nContent-Length: 2\r\n\r\nabGET http://b/ HTTP/1.0\r\n\r\n",
]
SOCKS = [socks.request(host, 443) for host in ("example.com", "10.0.0.1", "::1")]
SPLICES = [
    b"\r\n",
    b"\n",
    b"\r",
    b" ",
    b"\0",
    b":",
    b"@",
    b"\\",
    b"\r\nContent-Length: 1",
    b"\r\n a",
    b"9" * 30,
]


@st.composite
def damaged(draw, samples):
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 3))):
        at, dropped = draw(st.integers(0, len(data))), draw(st.integers(0, 3))
        data = data[:at] + draw(st.sampled_from(SPLICES) | st.binary(max_size=3)) + data[at + dropped :]
    return data


def events(data):
    """What an origin server makes of these bytes, and what is left over."""
    server = h11.Connection(h11.SERVER)
    server.receive_data(data)
    found = []
    while data and (event := server.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
        found.append(event)
    return found, server.trailing_data[0]


@given(damaged(HTTP) | st.binary(max_size=80))
def test_an_http_request_is_forwarded_as_one_request_for_the_judged_host(data):
    try:
        if (parsed := http_messages.parse_request(data)) is None:
            return
        request, rest = parsed
        assert normal_host(request.host) == request.host and 0 < request.port < 65536
        if isinstance(request, http_messages.TunnelRequest):
            return
        sent = http_messages.forwarded_head(request) + http_messages.RequestBody(request).feed(rest)
    except ConnectionRefusal:
        return
    (head, *_), left_over = events(sent)
    headers = dict(head.headers)
    assert not left_over
    assert head.target.startswith(b"/")
    assert request.host.encode() in headers[b"host"]
    assert b"proxy-authorization" not in headers


@given(damaged(SOCKS) | st.binary(max_size=40))
def test_socks_parsers_only_wait_refuse_or_consume_a_prefix(data):
    for parse in (socks.parse_greeting, socks.parse_login, socks.parse_reply, socks.parse_request):
        try:
            parsed = parse(data)
        except ConnectionRefusal:
            continue
        if parsed is not None:
            assert data.endswith(parsed[1]) and len(parsed[1]) < len(data)
            if parse is socks.parse_request:
                assert normal_host(parsed[0][0]) == parsed[0][0]


@pytest.mark.parametrize(
    ("parse", "message"),
    [
        *((socks.parse_request, sample) for sample in SOCKS),
        (socks.parse_login, socks.login(b"user", b"secret")),
        (socks.parse_greeting, socks.greeting(socks.PASSWORD)),
        (http_messages.parse_request, HTTP[0]),
    ],
)
def test_a_message_is_whole_only_at_its_last_byte(parse, message):
    assert all(parse(message[:length]) is None for length in range(len(message)))
    assert parse(message + b"next")[1] == b"next"


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=5), st.integers(1, 30))
def test_a_chunked_body_survives_any_split_and_nothing_follows_it(chunks, step):
    request, _ = http_messages.parse_request(HTTP[2])
    wire = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks) + b"0\r\n\r\n" + HTTP[1]
    body = http_messages.RequestBody(request)
    sent = b"".join(body.feed(wire[at : at + step]) for at in range(0, len(wire), step))
    (_, *data, end), left_over = events(http_messages.forwarded_head(request) + sent)
    assert b"".join(piece.data for piece in data) == b"".join(chunks)
    assert isinstance(end, h11.EndOfMessage) and not left_over


@given(st.integers(1, 90))
def test_a_response_says_close_however_it_is_split(step):
    interim = b"HTTP/1.1 100 Continue\r\n\r\n"
    wire = interim + b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nA: b\r\n\r\nbody\r\n\r\n"
    head, passed = http_messages.ResponseHead(), b""
    for at in range(0, len(wire), step):
        passed += wire[at : at + step] if head.finished else head.feed(wire[at : at + step])
    assert passed == interim + b"HTTP/1.1 200 OK\r\nA: b\r\nConnection: close\r\n\r\nbody\r\n\r\n"


# Not `st.text()`, which first spends seconds on a table of Unicode.
@given(st.lists(st.sampled_from(b"\r\n\0\x85: a") | st.integers(0, 0x10FFFF)))
def test_no_sentence_can_add_a_header_to_a_refusal(code_points):
    sentence = "".join(map(chr, code_points))
    head, body = http_messages.split_head(http_messages.refusal_response(malformed(sentence)))
    assert len(head.splitlines()) == 5
    assert b"Content-Length: %d\r\n" % len(body) in head


def test_headers_that_connection_names_stop_here_unless_they_frame_the_body():
    named = b"Connection: X-One , content-length\r\nconnection: x-two\r\nX-ONE: 1\r\nX-Two: 2\r\n 3\r\n"
    kept = b"Content-Length: 2\r\nX-Three: 3\r\n"
    request, _ = http_messages.parse_request(b"PUT http://a/ HTTP/1.1\r\nHost: a\r\n%s%s\r\n" % (named, kept))
    closing = kept + b"Connection: close\r\n\r\n"
    assert http_messages.forwarded_head(request) == b"PUT / HTTP/1.1\r\nHost: a\r\n" + closing
    status = b"HTTP/1.1 200 OK\r\n"
    assert http_messages.ResponseHead().feed(status + named + kept + b"\r\n") == status + closing


def test_an_ftp_address_is_refused_with_the_way_that_works():
    with pytest.raises(ConnectionRefusal) as refusal:
        http_messages.parse_request(b"GET ftp://example.com/a HTTP/1.1\r\nHost: example.com\r\n\r\n")
    assert "--proxytunnel" in refusal.value.sentence
