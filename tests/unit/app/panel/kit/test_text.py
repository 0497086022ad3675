from hypothesis import given
from hypothesis import strategies as st

from sandgate_app.panel.kit.text import clip, safe, size, wrap

TEXTS = st.text(st.sampled_from("ab /[]資é\u0301\x1b\n\u202e😀"), max_size=120) | st.text(max_size=60)


@given(TEXTS, st.integers(2, 50))
def test_wrapping_drops_nothing_and_overflows_nothing(text, width):
    shown = safe(text)
    lines = wrap(shown, width)
    assert shown.plain.isprintable()
    assert "".join(line.plain for line in lines) == shown.plain
    assert all(line.rstrip().cell_length <= width for line in lines)


@given(TEXTS, st.integers(0, 50), st.booleans())
def test_clipping_fits(text, width, keep_end):
    assert clip(safe(text), width, keep_end).cell_length <= width


def test_sizes():
    assert [size(n) for n in (0, 999, 1000, 999_999, 31_200_000)] == [
        "0 B",
        "999 B",
        "1.0 kB",
        "1.0 MB",
        "31 MB",
    ]
