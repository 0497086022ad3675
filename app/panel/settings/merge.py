"""Joining two edits of one text, so that neither is lost."""

from difflib import SequenceMatcher


def merge(base: str, mine: str, theirs: str) -> tuple[str, bool]:
    """The joined text, and whether the edits collided. Where they did, both stand between markers."""
    old, ours, other = (text.splitlines(keepends=True) for text in (base, mine, theirs))
    in_ours, in_other = _kept(old, ours), _kept(old, other)
    shared = [(line, in_ours[line], in_other[line]) for line in sorted(in_ours.keys() & in_other.keys())]
    joined: list[str] = []
    collided, start = False, (0, 0, 0)
    for end in [*shared, (len(old), len(ours), len(other))]:
        before, left, right = (lines[a:b] for lines, a, b in zip((old, ours, other), start, end, strict=True))
        if left in (before, right):
            joined += right
        elif right == before:
            joined += left
        else:
            collided = True
            joined += ["<<<<<<< yours\n", *_ended(left), "=======\n", *_ended(right), ">>>>>>> on disk\n"]
        joined += old[end[0] : end[0] + 1]
        start = (end[0] + 1, end[1] + 1, end[2] + 1)
    return "".join(joined), collided


def _kept(old: list[str], new: list[str]) -> dict[int, int]:
    """Where each unchanged line went."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.a + offset: block.b + offset for block in blocks for offset in range(block.size)}


def _ended(lines: list[str]) -> list[str]:
    return [line if line.endswith("\n") else line + "\n" for line in lines]
