"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support.world import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?=(?:\n```text\n(.*?)^```)?)", re.MULTILINE | re.DOTALL)


def examples(*languages):
    return [
        pytest.param(code, output, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, code, output) in enumerate(BLOCK.findall(page.read_text()))
        if language in languages
    ]


@pytest.mark.native
@pytest.mark.parametrize(("code", "output"), examples("python"))
def test_a_python_example_prints_what_the_page_says(world, code, output):
    world.write(world.home / "notes" / "todo.txt", "ship it\n")
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=world.project, env=world.env, capture_output=True, text=True
    )
    assert (done.stderr, done.stdout) == ("", output)


@pytest.mark.parametrize(("code", "_"), examples("jsonc"))
def test_a_config_example_is_valid(world, code, _):
    world.write(world.locations.global_config, code)
    done = world.sandgate("config", "validate")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ignored" not in done.stdout + done.stderr


@pytest.mark.native
@pytest.mark.parametrize(("code", "_"), examples("console"))
def test_a_terminal_example_prints_what_the_page_says(world, code, _):
    """In a `console` block, `…` stands for any text, and paths start at the home folder `/home/you`."""
    world.write(world.home / "notes" / "todo.txt", "ship it\n")
    path = f"{REPOSITORY}/.venv/bin:{world.env['PATH']}"
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
        done = subprocess.run(
            ["bash", "-c", f"PATH={shlex.quote(path)}; exec 2>&1; {command}"],
            cwd=world.project,
            env=world.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        printed = " ".join(done.stdout.replace(str(world.home), "/home/you").split())
        pattern = ".*".join(re.escape(part.strip()) for part in " ".join(expected.split()).split("…"))
        assert re.fullmatch(pattern, printed), f"$ {command}\n{done.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
