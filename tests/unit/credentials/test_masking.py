import base64
import gzip
import json
import string
import zlib
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.credentials.masking import Body, Frames, Masker, masks_for
from sandbox_core.credentials.placeholders import placeholder_like
from sandbox_core.credentials.secret import Swap

VALUE, PLACEHOLDER = b"real/real+value&1", b"PLACEHOLDER-01234"


def masker():
    return Masker(masks_for([Swap(PLACEHOLDER, VALUE)]))


def through(body, data, size):
    pieces = [piece for at in range(0, len(data), size) for piece in body.feed(data[at : at + size])]
    return b"".join([*pieces, body.finish()])


@given(st.lists(st.sampled_from([VALUE, VALUE[:5], VALUE[:-1], b" ", b"r"]), max_size=8), st.integers(1, 40))
def test_where_the_chunks_end_makes_no_difference(parts, size):
    text = b"".join(parts)
    wanted = text.replace(VALUE, PLACEHOLDER)
    assert through(Body(masker(), None), text, size) == wanted
    assert zlib.decompress(through(Body(masker(), b"deflate"), zlib.compress(text), size)) == wanted


def test_a_value_is_found_across_the_members_of_a_gzip_stream():
    packed = gzip.compress(VALUE[:6]) + gzip.compress(VALUE[6:])
    assert gzip.decompress(through(Body(masker(), b"gzip"), packed, 999)) == PLACEHOLDER


def test_data_that_expands_a_thousandfold_comes_in_pieces():
    body = Body(masker(), b"gzip")
    pieces = list(body.feed(gzip.compress(bytes(4 << 20))))
    assert len(pieces) >= 16
    assert gzip.decompress(b"".join([*pieces, body.finish()])) == bytes(4 << 20)


def test_a_compressed_body_that_is_cut_short_does_not_look_whole():
    with pytest.raises(zlib.error):
        through(Body(masker(), b"gzip"), gzip.compress(VALUE)[:-4], 9)


@pytest.mark.parametrize("lead", [b"", b"a", b"ab"])
def test_the_usual_quotings_are_masked_at_their_own_length(lead):
    text = VALUE.decode()
    for spelled in (quote(text, ""), json.dumps(text).replace("/", "\\/"), text.replace("&", "&amp;")):
        masked = masker().whole(spelled.encode())
        assert (b"real" in masked, len(masked)) == (False, len(spelled))
    assert VALUE[2:-2] not in base64.b64decode(masker().whole(base64.b64encode(lead + VALUE + b"end")))


def test_a_users_name_is_left_alone():
    assert masks_for([Swap(PLACEHOLDER, b"someone", is_user_name=True)]) == {}


@pytest.mark.parametrize("size", [1, 3, 999])
def test_frames_are_masked_and_none_is_kept_waiting(size):
    data = b"\x81\x7e\x00\x91" + VALUE + bytes(128) + b"\x89\x00" + b"\x81\x04real"
    frames = Frames(masker())
    passed = b"".join(frames.feed(data[at : at + size]) for at in range(0, len(data), size))
    assert passed == data.replace(VALUE, PLACEHOLDER)


def test_a_placeholder_has_the_values_shape():
    made = placeholder_like(value := "0a1b2c3d-0a1b-4c2d-8e3f-0a1b2c3d4e5f")
    assert made != value
    assert list(map(len, made.split("-"))) == [8, 4, 4, 4, 12]
    assert set(made) <= set(string.hexdigits.lower() + "-")
    assert "horse" not in placeholder_like("horse_battery_staple")
    assert len(placeholder_like("abc")) == 12
