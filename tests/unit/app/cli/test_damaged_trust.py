from pathlib import Path

import pytest

from sandbox_core.config.trust.record import record_path


@pytest.mark.parametrize("config", ["{}", '{"passEnv": ["A"]}'])
def test_status_warns_once_and_trust_mends_the_record(world, config):
    world.write(".pi/sandbox.json", config)
    world.write(Path(record_path(world.locations)), "{")
    text = world.sandgate("status").stdout
    assert (text.count("is damaged"), text.count("sandgate trust")) == (1, 1)
    assert world.sandgate("trust", "--yes").returncode == 0
    assert "trust record" not in world.sandgate("status").stdout
