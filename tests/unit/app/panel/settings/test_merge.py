from hypothesis import given
from hypothesis import strategies as st

from sandgate_app.panel.settings.merge import merge

LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d\n"]), max_size=8).map("".join)


@given(LINES, LINES)
def test_merging_with_an_untouched_side_gives_the_other(base, edited):
    assert merge(base, edited, base) == merge(base, base, edited) == (edited, False)


def test_edits_of_one_line_are_both_kept_between_markers():
    joined, collided = merge("a\nb\nc\n", "a\nmine\nc\n", "a\ntheirs\nc\n")
    assert collided and joined == "a\n<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> on disk\nc\n"
