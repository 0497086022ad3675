"""Random file operations in the current folder. Usage: random_work.py SEED COUNT"""

import contextlib
import ctypes
import os
import random
import shutil
import sys

NAMES = ["a", "b", "c", "d.txt", "two words", "é", "line\nbreak", os.fsdecode(b"\xff")]
chance = random.Random(sys.argv[1])
temp = os.environ["TMPDIR"]


def walk(folder="."):
    for name in sorted(os.listdir(folder)):
        yield (path := f"{folder}/{name}")
        if os.path.isdir(path) and not os.path.islink(path):
            yield from walk(path)


def old():
    return chance.choice(list(walk()) or ["./a"])


def new():
    folders = [path for path in walk() if os.path.isdir(path) and not os.path.islink(path)]
    return f"{chance.choice(['.', *folders])}/{chance.choice(NAMES)}"


def write(path, flags):
    file = os.open(path, flags | os.O_NONBLOCK, chance.choice([0o644, 0o755]))
    try:
        os.write(file, chance.randbytes(chance.choice([0, 5, 5, 5000])))
    finally:
        os.close(file)


def save_by_rename():
    target = old()
    write(staged := new() + ".tmp", os.O_WRONLY | os.O_CREAT)
    os.rename(staged, target)


def through_temp():
    os.rename(old(), aside := f"{temp}/{sys.argv[1]}-{chance.random()}")
    if chance.random() < 0.7:
        os.rename(aside, new())


def through_link():
    """No second link outlives this: a later command would change a file under a name that it never used."""
    os.link(*(names := (old(), new())), follow_symlinks=False)
    with contextlib.suppress(OSError):
        write(chance.choice(names), chance.choice([os.O_RDONLY, os.O_WRONLY | os.O_APPEND]))
    try:
        os.unlink(chance.choice(names))
    except PermissionError:
        os.unlink(names[1])


def change_mode():
    path = old()
    os.chmod(path, chance.choice([0o700, 0o755, 0o555] if os.path.isdir(path) else [0o600, 0o755, 0o444]))


def exchange():
    ctypes.CDLL(None).renameat2(-100, os.fsencode(old()), -100, os.fsencode(old()), 2)


OPERATIONS = [
    *[lambda: write(new(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)] * 5,
    *[lambda: os.mkdir(new())] * 3,
    lambda: write(old(), os.O_WRONLY | os.O_APPEND),
    lambda: write(old(), os.O_RDWR),
    lambda: write(old(), os.O_WRONLY),
    lambda: os.truncate(old(), 2),
    lambda: os.unlink(old()),
    lambda: os.unlink(new()),
    lambda: os.rmdir(old()),
    lambda: shutil.rmtree(old() + "/"),
    *[lambda: os.rename(old(), new())] * 2,
    lambda: os.rename(old(), old()),
    lambda: os.symlink(chance.choice(NAMES), new()),
    lambda: os.mkfifo(new()),
    lambda: os.utime(old(), (1, chance.randrange(10**9)), follow_symlinks=False),
    save_by_rename,
    through_temp,
    through_link,
    change_mode,
    exchange,
]

for _ in range(int(sys.argv[2])):
    with contextlib.suppress(OSError):
        chance.choice(OPERATIONS)()
