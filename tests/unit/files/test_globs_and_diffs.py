import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox_core.errors import FileError
from sandbox_core.files.diffs import MAX_SHOWN_CHARACTERS, describe_write
from sandbox_core.files.globs import matching

FILES = ["README.md", "src/a.ts", "src/ui/b.tsx", "pkg/src/c.ts", "pages/[slug].ts"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.ts", ["src/a.ts", "pkg/src/c.ts", "pages/[slug].ts"]),
        ("src/*.ts", ["src/a.ts"]),
        ("./src/*.ts", ["src/a.ts"]),
        ("/root/src/*.ts", ["src/a.ts"]),
        ("**/src/*.ts", ["src/a.ts", "pkg/src/c.ts"]),
        ("src/**/*.{ts,tsx}", ["src/a.ts", "src/ui/b.tsx"]),
        ("src/**", ["src/a.ts", "src/ui/", "src/ui/b.tsx"]),
        ("src", ["src/", "pkg/src/"]),
        ("readme*", ["README.md"]),
        ("Readme*", []),
        (r"\[slug\].ts", ["pages/[slug].ts"]),
        ("[ab].ts?", ["src/ui/b.tsx"]),
    ],
)
def test_find_patterns(pattern, expected):
    assert list(matching(FILES, pattern, "/root")) == expected


def test_no_pattern_stalls_the_session():
    assert list(matching(["a" * 250], "*a" * 60 + "b")) == []
    assert list(matching(["a/" * 100 + "a"], "**/a/" * 60 + "b")) == []
    with pytest.raises(FileError, match="alternatives"):
        list(matching(FILES, "{a,b}" * 40))


TEXTS = st.lists(st.sampled_from("abcde"), min_size=1, max_size=30).map(lambda lines: "\n".join(lines) + "\n")


@settings(max_examples=60)
@given(old=TEXTS, new=TEXTS)
def test_a_diff_applied_to_the_old_text_gives_the_new(tmp_path_factory, old, new):
    file = tmp_path_factory.mktemp("diff") / "f"
    file.write_text(old)
    diff = describe_write("f", old.encode(), new.encode(), exists=True)
    if old != new:
        subprocess.run(["git", "apply", "-p0"], input=diff + "\n", text=True, cwd=file.parent, check=True)
    assert file.read_text() == new


def test_a_huge_or_binary_write_is_summed_up():
    diff = describe_write("f", b"a\nb\n" * 100_000, b"b\nc\n" * 100_000, exists=True)
    assert len(diff) < MAX_SHOWN_CHARACTERS + 100 and diff.endswith("not shown]")
    assert describe_write("f", None, b"\0\1", exists=False) == "Binary content, 2 bytes."
