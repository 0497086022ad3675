import pytest

from sandbox_core.config.jsonc.text import decode
from sandbox_core.config.load.ignore_files import IgnoreFile
from sandbox_core.errors import ConfigError
from tests.support.world import REPOSITORY

NAMES = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
TEXTS = [
    *(path.read_text() for path in sorted(REPOSITORY.glob("tests/fixtures/config/*.jsonc"))),
    "{}",
    "a",
    "",
    "#\u4e00 a byte of this letter is zero\n",
    "\u00e9\U0001f511\r\n",
]
every_encoding = pytest.mark.parametrize("name", NAMES)
with_and_without_a_mark = pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])


@every_encoding
@with_and_without_a_mark
def test_a_file_opens_and_is_saved_as_it_was(name, mark):
    for text in TEXTS:
        content = (mark + text).encode(name)
        found, encoding = decode(content, "f")
        assert (found, encoding.encode(found)) == (text, content)


@every_encoding
@with_and_without_a_mark
def test_the_first_line_of_an_ignore_file_hides(name, mark):
    rules = IgnoreFile("/p/.hide", f"{mark}caf\u00e9\r\n*.key".encode(name))
    hidden = [bool(rules.match(f"/p/{file}", False)) for file in ("caf\u00e9", "a.key", "a")]
    assert hidden == [True, True, False]


@every_encoding
def test_a_file_that_was_cut_in_a_letter_says_where(name):
    with pytest.raises(ConfigError, match=f"f:2:3: This is not valid {name.upper()}"):
        decode("\ufeff{\n//\u00e9".encode(name)[:-1], "f")
