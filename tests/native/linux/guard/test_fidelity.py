"""A call that the guard makes behaves as if the command had made it."""

import os
import stat
import subprocess

import pytest

from sandbox_core.linux.guard import attributes, names, opening, renaming
from sandbox_core.linux.syscalls import NUMBERS
from tests.support.guarded import PRELUDE, PYTHON

pytestmark = pytest.mark.native

# Every call on every awkward spelling, each in a fresh folder, then a listing of what is left.
SURVEY = """
import shutil, stat
os.umask(0o027)
paths = ['file', 'file/', 'file/.', 'file/x', 'dir', 'dir/', 'dir/../new', './dir//new', 'full',
         'full/../file', 'link', 'link/', 'dirlink', 'dirlink/new', 'dangling', 'loop', 'new', 'new/',
         'no/new', 'no/../new', '', 'n' * 256, 'caf\\udce9']
calls = {
    'create': lambda p: os.close(os.open(p, os.O_CREAT | os.O_WRONLY)),
    'exclusive': lambda p: os.close(os.open(p, os.O_CREAT | os.O_EXCL | os.O_RDWR)),
    'nofollow': lambda p: os.close(os.open(p, os.O_NOFOLLOW | os.O_WRONLY | os.O_TRUNC)),
    'mkdir': os.mkdir, 'rmdir': os.rmdir, 'unlink': os.unlink, 'mkfifo': os.mkfifo,
    'symlink': lambda p: os.symlink('file', p),
    'link from': lambda p: os.link(p, 'made'), 'link to': lambda p: os.link('file', p),
    'move from': lambda p: os.rename(p, 'made'), 'move file to': lambda p: os.rename('file', p),
    'move dir to': lambda p: os.rename('dir', p),
    'chmod': lambda p: os.chmod(p, 0o711), 'truncate': lambda p: os.truncate(p, 2),
    'utime': lambda p: os.utime(p, (5, 5)), 'lutime': lambda p: os.utime(p, (5, 5), follow_symlinks=False),
}
for name, call in calls.items():
    for path in paths:
        os.makedirs('work/full/inner'); os.chdir('work'); os.mkdir('dir')
        with open('file', 'w') as file: file.write('content')
        for link, target in dict(link='file', dirlink='dir', dangling='target', loop='loop').items():
            os.symlink(target, link)
        print(name, ascii(path[:20]), end=' ')
        attempt(call, path)
        left = [os.path.join(top, n) for top, dirs, files in os.walk('.') for n in dirs + files]
        found = {n: os.lstat(n) for n in sorted(left)}
        print(ascii([(n, s.st_mode, s.st_size, s.st_mtime == 5) for n, s in found.items()]))
        os.chdir('..'); shutil.rmtree('work')
"""


def test_results_and_errors_match_the_kernels(box, world):
    native = subprocess.run(
        [PYTHON, "-c", PRELUDE + SURVEY], cwd=world.outside, capture_output=True, text=True
    )
    assert native.returncode == 0, native.stderr
    guarded = box.python(SURVEY).output.splitlines()
    different = [pair for pair in zip(native.stdout.splitlines(), guarded, strict=True) if pair[0] != pair[1]]
    assert not different, "\n".join(map(str, different))


def test_each_process_has_its_own_umask(box, world):
    before = os.umask(0o022)
    box.shell("umask 077; echo > a; (umask 002; echo > b; mkdir c); echo > d")
    assert os.umask(before) == 0o022
    assert [stat.S_IMODE((world.project / name).stat().st_mode) for name in "abcd"] == [
        0o600,
        0o664,
        0o775,
        0o600,
    ]


def test_an_archive_unpacks_with_its_modes_and_times(box, world):
    for name, mode in (("plain", 0o640), ("program", 0o755)):
        world.write(f"in/{name}", name).chmod(mode)
        os.utime(world.project / "in" / name, (1000, 2000))
    assert box.shell("mkdir out; umask 077; tar c -C in . | tar xp -C out").status == 0
    found = [(world.project / "out" / name).stat() for name in ("plain", "program")]
    assert [(stat.S_IMODE(each.st_mode), each.st_mtime) for each in found] == [(0o640, 2000), (0o755, 2000)]


def test_descriptors_keep_their_flags(box):
    command = box.python(f"""
        import fcntl
        for extra in (os.O_APPEND, os.O_CLOEXEC, os.O_NONBLOCK) * 2:
            flags = os.O_RDWR | os.O_CREAT | extra
            opened = libc.open(b'file', flags, 0o644)
            wanted = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK
            assert fcntl.fcntl(opened, fcntl.F_GETFL) & wanted == flags & wanted
            assert os.get_inheritable(opened) != bool(flags & os.O_CLOEXEC)
        attempt(raw, {NUMBERS["openat"]}, -100, 8, os.O_WRONLY)
    """)
    assert command.words == ["EFAULT"]


def test_standard_streams_and_devices_are_the_callers(box):
    command = box.shell(
        "echo a >> /dev/stdout; echo b > /dev/null; (echo c > /dev/stdout) | cat; echo d >> /dev/stderr; "
        "bash -c 'echo e > >(cat); wait $!'; (echo f > /dev/tty) 2> /dev/null || echo none"
    )
    assert command.words == ["a", "c", "d", "e", "none"]
    assert command.gatekeeper.asked == []


def test_dev_tty_is_the_commands_terminal(box):
    master, terminal = os.openpty()
    command = box.shell(
        "sh -c 'echo here > /dev/tty' < /dev/null > /dev/null 2>&1", stdio=(terminal,) * 3, terminal=True
    )
    assert command.status == 0
    assert os.read(master, 100) == b"here\r\n"
    os.close(master)
    os.close(terminal)


def test_a_command_can_make_terminals(box):
    command = box.python("""
        pid, master = os.forkpty()
        if not pid:
            os.write(os.open('/dev/tty', os.O_WRONLY), b'inner')
            os._exit(0)
        print(os.read(master, 100).decode())
    """)
    assert command.words == ["inner"]


def test_a_pipe_that_waits_for_its_reader_holds_up_nothing_else(box):
    command = box.shell("""
        mkfifo pipe; echo through > pipe &
        until grep -q '^State:.[SD]' /proc/$!/status; do :; done
        echo x > file; cat pipe; wait
    """)
    assert command.words == ["through"]


def test_a_program_can_be_run_as_soon_as_it_is_written(box):
    command = box.python("""
        content = open('/bin/true', 'rb').read()
        for n in range(100):
            made = os.open(f'p{n}', os.O_CREAT | os.O_WRONLY, 0o755)
            os.write(made, content); os.close(made)
            os.waitpid(os.posix_spawn(f'p{n}', ['true'], {}), 0)
    """)
    assert command.status == 0, command.output


def test_dash_loses_no_write_while_background_jobs_end(box, world):
    command = box.start(
        "dash", "-c", "n=0; while [ $n -lt 500 ]; do : & echo $n >> log; echo > f$n; n=$((n+1)); done; wait"
    )
    assert (command.status, command.output) == (0, "")
    assert (world.project / "log").read_text().split() == [str(n) for n in range(500)]


def test_threads_and_undumpable_processes_are_served(box, world):
    command = box.python("""
        libc.prctl(4, 0, 0, 0, 0)
        def work():
            made = os.open('file', os.O_CREAT | os.O_WRONLY, dir_fd=os.open('.', os.O_PATH))
            attempt(os.fchmod, made, 0o640)
        thread = threading.Thread(target=work); thread.start(); thread.join()
    """)
    assert command.words == ["ok"]
    assert stat.S_IMODE((world.project / "file").stat().st_mode) == 0o640


def test_shared_memory_works_and_is_not_the_hosts(box, world):
    name = f"{world.root.name}-memory"
    command = box.python(f"""
        import multiprocessing
        with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
            print(sum(pool.map(abs, [-1, -2])), len(manager.list([1])))
        attempt(open, '/dev/shm/{name}', 'w')
    """)
    assert command.words == ["3", "1", "ok"]
    assert not os.path.exists(f"/dev/shm/{name}")
    assert command.gatekeeper.asked == []


def test_garbage_arguments_get_errors_and_the_guard_lives_on(box):
    handlers = [*attributes.HANDLERS, *names.HANDLERS, *opening.HANDLERS, *renaming.HANDLERS]
    numbers = [NUMBERS[name] for name in (*handlers, "sendmsg", "sendmmsg") if name in NUMBERS]
    command = box.python(f"""
        import random, struct
        random.seed(1)
        os.mkdir('play'); os.chdir('play')
        near, far = socket.socketpair()
        near.setblocking(False)
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
        piece = ctypes.create_string_buffer(struct.pack('QQ', 2**64 - 9, 9000))
        header = struct.pack('7Q', 0, 0, ctypes.addressof(piece), 1, 0, 0, 0)
        values = [0, -1, -100, -100, 8, 65, 0x1000, 2**31, 2**32 + 9, -2**63, near.fileno(), near.fileno(),
                  b'a', b'b', b'a/b', b'', b'\\xff' * 99, b'x/' * 3000, header]
        for _ in range(3000):
            try:
                raw(random.choice({numbers}), *random.choices(values, k=6))
            except OSError as error:
                assert error.errno != errno.ENOSYS
        attempt(open, os.environ['TMPDIR'] + '/last', 'w')
    """)
    assert command.words == ["ok"], command.output
