"""Once a folder is cleared, calls in it skip Python. They must still do and refuse the same things."""

import subprocess

import pytest

from sandbox_core.doctor import try_basics
from tests.support.guarded import PRELUDE, PYTHON
from tests.support.world import eventually

pytestmark = pytest.mark.native

WARM_UP = "open('first', 'w').close()\n"
# Random calls on a few names, so that most meet what an earlier one left.
SHUFFLE = """
import random, stat
random.seed(7); os.umask(0o027)
names = ['a', 'b', 'd', 'd/a', 'd/d', './a', 'd/./b', 'd/../b', 'a/', 'l', 'l/a', '../play/a', 'd//a']
def write(name, flags):
    file = os.open(name, flags, random.choice([0o666, 0o755]))
    os.write(file, b'x'); os.fchmod(file, 0o640); os.utime(file, (1, 2)); os.close(file)
modes = [os.O_CREAT, os.O_CREAT | os.O_EXCL, os.O_CREAT | os.O_TRUNC, os.O_APPEND, os.O_TRUNC | os.O_NOFOLLOW]
calls = [
    lambda a, b: write(a, random.choice(modes) | random.choice([os.O_WRONLY, os.O_RDWR])),
    lambda a, b: os.close(os.open(a, os.O_CREAT | os.O_WRONLY, 0o777)),
    lambda a, b: os.mkdir(a), lambda a, b: os.rmdir(a), lambda a, b: os.unlink(a),
    lambda a, b: os.symlink('d', 'l'), lambda a, b: os.chmod(a, 0o750), lambda a, b: os.utime(a, (3, 4)),
    lambda a, b: os.chown(a, -1, -1), os.rename, os.link,
]
os.mkdir('play'); os.chdir('play')
for _ in range(1500):
    try:
        random.choice(calls)(*random.choices(names, k=2)); print('ok', end=' ')
    except OSError:
        print('no', end=' ')
    for name in ('a', 'b', 'd/a'):
        if os.path.isfile(name):
            print(oct((found := os.stat(name)).st_mode), found.st_size, found.st_nlink, end=' ')
    print()
"""
SWAP = "while True: libc.renameat2(-100, b'door', -100, b'way', 2)"
THROUGH_THE_DOOR = """
for _ in range(150):
    attempt(open, 'door/victim', 'w')
    attempt(os.chmod, 'door/victim', 0o600); attempt(os.utime, 'door/victim')
    attempt(os.link, 'door/victim', 'door/twin'); attempt(os.rename, 'door/victim', 'door/moved')
    attempt(os.mkdir, 'door/d'); attempt(os.symlink, 'd', 'door/l'); attempt(os.unlink, 'door/victim')
"""


def test_random_calls_end_as_they_do_outside(box, world):
    argv = [PYTHON, "-S", "-c", PRELUDE + SHUFFLE]
    outside = subprocess.run(argv, cwd=world.outside, capture_output=True, text=True, check=True)
    assert box.python(SHUFFLE).output.splitlines() == outside.stdout.splitlines()


def test_a_thousand_files_need_few_decisions(box):
    command = box.python(
        WARM_UP
        + "for n in range(1000): os.mkdir(f'd{n}'); open(f'd{n}/f', 'w').close(); os.unlink(f'd{n}/f')"
    )
    assert command.output == ""
    assert (len(command.gatekeeper.checked) < 100) is ("python" not in box.kind)


@pytest.mark.parametrize(
    "call",
    [
        "open, 'x.KEY.key', 'w'",
        "open, 'sub/.envrc', 'w'",
        "open, 'way/out', 'w'",
        "open, 'alias', 'w'",
        "os.chmod, 'alias', 0o777",
        "os.utime, 'alias'",
        "os.link, 'kept.key', 'twin'",
        "os.link, 'first', 'twin.key'",
        "os.rename, 'first', 'new.key'",
        "os.rename, 'full', 'moved'",
        "os.rename, 'loose', 'sub/.vscode'",
        "os.rename, 'loose', 'above'",
        "os.unlink, 'kept.key'",
        "os.symlink, 'sub', 'above'",
        "os.mkdir, 'sub/.pi'",
        "os.fchmod, os.open('kept.key', os.O_RDONLY), 0o777",
    ],
)
def test_a_cleared_folder_keeps_its_exceptions(box, world, call):
    for name in ("kept.key", "full/inner.key", "sub/x", "loose/tasks.json"):
        world.write(name)
    (world.project / "way").symlink_to(world.outside)
    (world.project / "alias").symlink_to("kept.key")
    command = box.python(f"{WARM_UP}attempt({call})", deny_write=("*.key", "./above/below"))
    assert command.words == ["EACCES"]


def test_a_revocation_stops_the_very_next_call(box, world):
    command = box.start_python(
        """
        while not os.path.exists('revoked'):
            libc.mkdir(b'first', 0o755), libc.mkdir(b'd', 0o755), libc.rmdir(b'd')
        attempt(open, 'late', 'w')
        """,
        ask=False,
    )
    eventually((world.project / "first").exists)
    command.gatekeeper.grant(box.policy(allow_write=()))
    box.backend.policy_changed()
    world.write("revoked")
    assert command.finish().words == ["EACCES"]


def test_the_next_command_inherits_no_clearance(box):
    assert box.python(WARM_UP + "attempt(open, 'a.key', 'w')").words == ["ok"]
    assert box.python("attempt(open, 'b.key', 'w')", deny_write=("*.key",)).words == ["EACCES"]


def test_swapping_names_under_a_cleared_folder_gains_nothing(box, world):
    """`door` is by turns a folder and a way out."""
    for name in ("door/x", world.outside / "victim"):
        world.write(name)
    (world.project / "way").symlink_to(world.outside)
    untouched = (world.outside / "victim").stat().st_ctime_ns
    swapper = subprocess.Popen([PYTHON, "-S", "-c", PRELUDE + SWAP], cwd=world.project)
    try:
        command = box.python(WARM_UP + THROUGH_THE_DOOR)
    finally:
        swapper.kill()
        swapper.wait()
    assert {"ok", "EACCES"} <= set(command.words), "the race must have gone both ways"
    assert [path.name for path in world.outside.iterdir()] == ["victim"]
    assert (world.outside / "victim").stat().st_ctime_ns == untouched


def test_the_doctor_says_which_path_is_in_use(world):
    def said():
        checks, _ = try_basics(world.locations, [])
        return next((one.passed, one.detail.split(":")[0]) for one in checks if one.name == "Fast path")

    assert said() == (True, "Native")
    world.env["SANDGATE_WITHOUT"] = "native"
    assert said() == (False, "Python")
