"""A project on a real volume that ignores case: NTFS, which needs only FUSE of the kernel."""

import os
import subprocess

import pytest

from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def volume(world):
    """`volume(folder)` mounts an empty one."""
    if os.getuid() != 0:
        pytest.skip("lowntfs-3g mounts only for root")
    image, mounted = world.root / "image", []

    def mount(folder):
        with image.open("wb") as file:
            file.truncate(4 << 20)
        folder.mkdir(exist_ok=True)
        subprocess.run(["/sbin/mkntfs", "-FQq", image], check=True, capture_output=True)
        server = subprocess.Popen(
            ["lowntfs-3g", "-o", "ignore_case,no_detach", image, folder], stderr=subprocess.DEVNULL
        )
        mounted.append((folder, server))
        eventually(lambda: os.path.ismount(folder), what="the volume")

    yield mount
    world.close()
    for folder, server in mounted:
        subprocess.run(["fusermount3", "-uz", folder], check=True)
        server.terminate()
        server.wait()


@pytest.mark.parametrize("below", ["", "drive"])
def test_no_spelling_gets_past_a_deny_entry(world, volume, below):
    volume(top := world.project / below)
    world.configure(filesystem={"denyRead": [".env", str(top / "keys/a")], "denyWrite": ["*.lock"]})
    for name in (".env", "sub/.env", "keys/a"):
        world.write(top / name, "dummy")
    world.write(top / "open", "plain\n")
    done = world.shell(
        f"""cd {top}; cat .ENV SUB/.env KEYS/A .env OPEN; echo new > made; cat MADE
        for n in $(seq 40); do : > $n; done; echo x > A.LOCK; echo x > .Env"""
    )
    assert done.stdout == "plain\nnew\n", done.stderr
    assert (top / ".env").read_text() == "dummy"
    assert not (top / "a.lock").exists()
    assert "denyRead has .env" in world.sandgate("check", "read", top / ".ENV").stdout


def test_an_ignore_file_folds_there_too(world, volume):
    volume(world.project)
    world.configure(filesystem={"ignoreFiles": [".agentignore"]})
    world.write(".agentignore", "Private/\n")
    world.write("private/a", "dummy")
    assert world.shell("cat PRIVATE/a private/a; echo ran").stdout == "ran\n"


def test_elsewhere_another_case_is_another_file(world):
    world.configure(filesystem={"denyRead": [".env"]})
    world.write(".ENV", "other")
    is_one_file = (world.project / ".env").exists()
    assert world.shell("cat .ENV").stdout == ("" if is_one_file else "other")
