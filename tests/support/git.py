"""Real repositories, made on the host."""

import subprocess

IDENTITY = "[user]\nname = Some One\nemail = one@example.com\n[init]\ndefaultBranch = main\n"
# Submodules in these tests are folders, which git clones only when told that it may.
LOCAL_SUBMODULES = '[protocol "file"]\nallow = always\n'


def on_host(world, script, cwd=None):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=cwd or world.project, env=world.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository(world, folder, files=("README",)):
    """With one commit, in which each file holds its own name."""
    for name in files:
        world.write(folder / name, f"{name}\n")
    on_host(world, "git init -q; git add -A; git commit -qm First", folder)
    return folder
