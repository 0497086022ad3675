import ast

import pytest

from sandbox_core.backends import NAMES, select
from sandbox_core.backends.registry import KINDS, kind_named
from sandbox_core.policy.settings import BackendSettings
from tests.support.world import REPOSITORY


def test_each_backend_declares_itself_under_its_packages_name():
    assert tuple(kind.name for kind in KINDS) == NAMES


@pytest.mark.parametrize(
    ("platform", "tried"), [("linux", ["bubblewrap", "landlock"]), ("darwin", ["seatbelt"])]
)
def test_auto_tries_the_strongest_first_and_never_a_container(monkeypatch, platform, tried):
    monkeypatch.setattr("sys.platform", platform)
    assert [settings.kind.name for settings in select.candidates(BackendSettings())] == tried


def test_a_named_backend_has_no_stand_in():
    settings = BackendSettings(kind_named("docker"))
    assert select.candidates(settings) == [settings]


def test_no_code_asks_which_backend_it_has():
    sources = [path for top in ("app", "sandbox_core") for path in (REPOSITORY / top).rglob("*.py")]
    compared = [
        (path.name, node.lineno)
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare)
        and any(
            isinstance(side, ast.Constant) and side.value in NAMES for side in (node.left, *node.comparators)
        )
    ]
    assert len(sources) > 100 and compared == []
