import pytest

from tests.support.configs import Configs


@pytest.mark.parametrize("key", ["denyRead", "denyWrite"])
@pytest.mark.parametrize(
    ("entry", "path", "outcome"),
    [
        ("*.pem", ".venv/lib/python3.11/site-packages/certifi/cacert.pem", "allow"),
        ("**/*.pem", "web/node_modules/a/test/key.pem", "allow"),
        (".env", "node_modules/a/.env", "allow"),
        ("**/secrets/**", "vendor/bundle/gems/a/secrets/b", "allow"),
        ("*.pem", "key.pem", "deny"),
        ("*.pem", ".venv/key.pem", "deny"),
        ("*.pem", "my_node_modules/key.pem", "deny"),
        ("secrets", "secrets/node_modules/a/secrets", "deny"),
        ("node_modules", "node_modules/a/b", "deny"),
        ("site-packages", "node_modules/a/site-packages/b", "deny"),
        ("**/node_modules/**/*.pem", "node_modules/a/key.pem", "deny"),
        (".venv/*.pem", ".venv/lib/site-packages/a.pem", "deny"),
        ("./node_modules/a/key.pem", "node_modules/a/key.pem", "deny"),
    ],
)
def test_only_a_bare_name_or_glob_spares_dependencies(world, key, entry, path, outcome):
    configs = Configs(world)
    configs.put("global", {"filesystem": {key: [entry]}})
    decision = configs.decide("write", path)
    assert decision.outcome == outcome
    assert ("spares installed dependencies" in decision.reason) == (outcome == "allow")


def test_a_project_inside_a_dependency_folder_is_not_spared(world):
    world.project = world.write("node_modules/a/index.js").parent
    configs = Configs(world)
    configs.put("global", {"filesystem": {"denyWrite": ["/**/*.pem"]}})
    assert [configs.outcome("write", path) for path in ("k.pem", "node_modules/b/k.pem")] == ["deny", "allow"]
