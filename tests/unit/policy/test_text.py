import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.policy.text import visible
from sandgate_app.text import from_home, width, wrapped


@pytest.mark.parametrize(
    "text, shown",
    [
        ("pages/[slug]/x 日本語 é", "pages/[slug]/x 日本語 é"),
        ("a\x1b[2Kb\r\n", "a‹ESC›[2Kb‹CR›‹LF›"),
        ("\x9b\x7f", "‹U+009B›‹U+007F›"),
        ("a\u202etxt.exe", "a‹U+202E›txt.exe"),
        ("a\u200b\u00a0\u3164\U000e0041", "a‹U+200B›‹U+00A0›‹U+3164›‹U+E0041›"),
        ("caf\udce9 \ud800", "caf‹0xE9› ‹U+D800›"),
        ("a" + "\u0301" * 5, "a" + "\u0301" * 4 + "‹U+0301›"),
    ],
)
def test_visible(text, shown):
    assert visible(text) == shown


def test_multiline_keeps_only_line_feeds():
    assert visible("a\tb\r\nc", multiline=True) == "a    b‹CR›\nc"


@given(st.text(st.characters()))
def test_visible_text_is_printable_and_stays_the_same(text):
    shown = visible(text)
    assert shown.isprintable()
    assert visible(shown) == shown


@given(st.text("ab /日\u0301"), st.integers(2, 12))
def test_wrapping_fits_and_drops_nothing(text, columns):
    lines = wrapped(text, columns)
    assert "".join(lines) == text
    assert all(width(line) <= columns for line in lines)


def test_from_home():
    assert [from_home(path, "/h/u") for path in ("/h/u", "/h/u/x", "/h/u2")] == ["~", "~/x", "/h/u2"]
