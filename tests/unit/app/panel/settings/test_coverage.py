import pytest

from sandbox_core.errors import UsageError
from sandgate_app.panel.settings.coverage import what_matches


def test_matching_looks_at_the_disk(world):
    for name in ("src/a.py", "src/deep/.env", "setup.py", "s\x1bneaky"):
        world.write(name)
    assert what_matches(".env", True, world.locations) == "Matches 1 path now: ./src/deep/.env"
    assert "does not exist" in what_matches(".env", False, world.locations)
    with pytest.raises(UsageError):
        what_matches(" ", False, world.locations)
