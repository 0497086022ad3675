"""`sandgate pi` and `sandgate setup pi`, with a stand-in for pi that prints its arguments."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def launch(world):
    world.write(world.root / "bin/pi", '#!/bin/sh\npwd -P\nprintf "%s\\n" "$@"\nexit 9\n').chmod(0o755)

    def launched(*args, **env):
        done = world.sandgate("pi", *args, env={"PATH": f"{world.root}/bin:/usr/bin:/bin", **env})
        return done.returncode, done.stdout.splitlines() or done.stderr

    return launched


def test_arguments_the_folder_and_the_status_pass_through(world, launch):
    loader = f"{world.locations.state_dir}/pi/sandgate.js"
    assert launch("--project", world.outside, "-c", "--no-sandbox", "do it", "--", "--project") == (
        9,
        [str(world.outside), "--no-sandbox", "-e", loader, "-c", "do it", "--", "--project"],
    )
    assert launch("install", "x") == (9, [str(world.project), "install", "x"])
    assert list(world.project.iterdir()) == [] and world.session_pids() == []


def test_mistakes_are_named_before_pi_starts(world, launch):
    assert "--sandbox takes" in launch("--sandbox", "wide")[1]
    assert "PI_SANDBOX_LEVEL" in launch(PI_SANDBOX_LEVEL="wide")[1]
    assert "npm install" in launch(PATH=str(world.outside))[1]
    assert "does not exist" in launch("--project=/no/such/folder")[1]


def test_setup_is_repeatable_reversible_and_used_by_the_launcher(world, launch):
    installed = Path(world.locations.agent_dir, "extensions/sandgate.js")
    for _ in range(2):
        assert "~/.pi/agent/extensions/sandgate.js" in world.sandgate("setup", "pi", check=True).stdout
    assert sorted(os.listdir(installed.parent)) == ["00-sandgate-declare.js", "sandgate.js"]

    fresh = installed.read_text()
    installed.write_text(fresh.replace("python", "an-older-python"))
    assert launch()[1][1:] == ["-e", str(installed)]
    assert installed.read_text() == fresh

    assert "Removed" in world.sandgate("setup", "pi", "--remove", check=True).stdout
    assert "Nothing to remove" in world.sandgate("setup", "pi", "--remove", check=True).stdout
    assert not installed.exists()


@pytest.mark.parametrize("name", ["sandgate.js", "index.ts"])
def test_setup_leaves_the_users_files_alone_and_never_claims_what_pi_would_not_load(world, name):
    theirs = world.write(Path(world.locations.agent_dir, "extensions", name), "// mine")
    done = world.sandgate("setup", "pi")
    assert done.returncode == 125 and str(theirs) in done.stderr
    world.sandgate("setup", "pi", "--remove")
    assert os.listdir(theirs.parent) == [name] and theirs.read_text() == "// mine"
