import re

from sandbox_core.config.flag_table import FLAGS
from sandbox_core.config.schema.models import SETTINGS
from sandbox_core.host.survey import PRESETS
from scripts.settings import generated
from tests.support.world import REPOSITORY

MANUAL = (REPOSITORY / "docs/configuration.md").read_text()


def test_what_is_generated_from_the_settings_is_current():
    stale = [path.name for path, content in generated().items() if path.read_text() != content]
    assert not stale, "A setting has changed. Run `python -m scripts.settings`."


def test_the_manual_names_every_key_and_preset():
    names = [*map(".".join, SETTINGS), *PRESETS]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_the_migration_page_names_every_flag():
    page = (REPOSITORY / "docs/migrating.md").read_text()
    assert [flag.name for flag in FLAGS if f"`{flag.name}" not in page] == []


def test_the_manuals_examples_do_what_it_says(configs):
    plain, named, narrowing = re.findall(r"```jsonc?\n(.*?)```", MANUAL, re.DOTALL)
    configs.put("global", plain)
    assert (configs.outcome("read", "~/reference/a"), configs.outcome("read", "a/.env")) == ("allow", "deny")
    configs.put("global", named)
    configs.put(configs.world.home / "code/app/.pi/sandbox.json", narrowing)
    paths = ("app/src/a", "docs/drafts/a", "app/a", "app/vendor/a", "docs/a")
    assert [configs.outcome("write", f"~/code/{path}") for path in paths] == ["allow"] * 2 + ["deny"] * 3
