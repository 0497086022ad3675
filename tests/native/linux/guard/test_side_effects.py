"""What could show that the guard, and not the command, made a call."""

import os
import time

import pytest

from sandbox_core.linux.guard import listener, tracing
from sandbox_core.linux.guard.listener import SeccompListener
from tests.support.guarded import Box

pytestmark = pytest.mark.native


@pytest.fixture
def bubblewrap(world):
    box = Box(world, "bubblewrap")
    yield box
    box.close()


@pytest.mark.parametrize("rule", ["", "/*.txt"], ids=["bound", "behind the gate"])
def test_a_file_that_may_only_be_read_is_opened_on_the_sandboxs_own_mount(bubblewrap, world, rule):
    file = world.outside / "notes.txt"
    file.write_text("text")
    code = f"""
        from pathlib import Path
        def mount(opened):
            return Path(f'/proc/self/fdinfo/{{opened}}').read_text().split('mnt_id:')[1].split()[0]
        plain = os.open('{file}', os.O_RDONLY)
        for path in ('{file}', f'/proc/self/fd/{{plain}}'):
            opened = os.open(path, os.O_RDONLY | os.O_CREAT)
            print(os.read(opened, 9).decode(), mount(opened) == mount(plain), os.get_blocking(opened))
    """
    command = bubblewrap.python(code, allow_read=(f"{world.outside}{rule}",))
    assert command.words == ["text", "True", "True"] * 2


def test_a_lock_file_outside_the_policy_takes_one_prompt(box, world):
    file = world.outside / "lock"
    file.touch()
    command = box.start_python(f"attempt(os.open, '{file}', os.O_RDONLY | os.O_CREAT)")
    assert command.question().target == str(file)
    command.gatekeeper.grant(box.policy(allow_read=(str(file),)))
    assert command.finish().words == ["ok"]


def test_a_descriptor_for_reading_cannot_set_the_generation_number(box, world):
    world.write("file", "")
    command = box.python(
        "import fcntl; attempt(fcntl.ioctl, os.open('file', os.O_RDONLY), 0x40087602, bytes(8))"
    )
    assert command.words == ["ENOTTY"]


def test_an_open_with_no_descriptor_to_spare_changes_nothing(box, world):
    world.write("old", "kept")
    command = box.python("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))
        while libc.dup(0) >= 0:
            pass
        attempt(os.open, 'old', os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        attempt(os.open, 'plain', os.O_WRONLY | os.O_CREAT, 0o666)
        attempt(os.open, 'program', os.O_RDWR | os.O_CREAT, 0o777)
        os.close(9)
        print(os.open('last', os.O_RDWR | os.O_CREAT))
    """)
    assert command.words == ["EMFILE"] * 3 + ["9"]
    assert (world.project / "old").read_text() == "kept"
    assert not {"plain", "program"} & set(os.listdir(world.project))


@pytest.mark.parametrize(
    "lock",
    [
        "fcntl.flock(file, fcntl.LOCK_NB | (fcntl.LOCK_EX if writing else fcntl.LOCK_SH))",
        "fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack('h30x', writing))",
    ],
    ids=["flock", "OFD"],
)
def test_a_lock_ends_when_the_command_closes_the_file(box, monkeypatch, lock):
    give = SeccompListener.give

    def give_and_linger(*arguments, **options):
        number = give(*arguments, **options)
        time.sleep(0.1)
        return number

    monkeypatch.setattr(SeccompListener, "give", give_and_linger)
    command = box.python(f"""
        import fcntl, struct
        for writing in (1, 0):
            file = os.open('lock', os.O_RDWR | os.O_CREAT if writing else os.O_RDONLY, 0o666)
            attempt(lambda: {lock})
            os.close(file)
    """)
    assert command.words == ["ok", "ok"]


def test_harmless_devices_can_be_touched_and_not_otherwise_changed(box):
    assert box.shell("touch /dev/null /dev/zero && touch -c /dev/null && echo done").words == ["done"]
    command = box.python("""
        attempt(os.utime, os.openpty()[1])
        attempt(os.utime, '/dev/null', (5, 5))
        attempt(os.chmod, '/dev/null', 0o666)
    """)
    assert command.words == ["ok", "EPERM", "EPERM"]
    assert command.gatekeeper.asked == []


def test_a_send_timeout_ends_a_connect_and_a_send(box):
    command = box.python("""
        import signal, struct
        signal.alarm(5)
        def impatient(family, kind=socket.SOCK_STREAM):
            made = socket.socket(family, kind)
            made.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack('qq', 0, 50_000))
            return made
        for family, address in ((socket.AF_UNIX, 'stream'), (socket.AF_INET, ('127.0.0.1', 0))):
            server = socket.socket(family); server.bind(address); server.listen(0)
            first = socket.socket(family); first.connect(server.getsockname())
            began = time.monotonic()
            attempt(impatient(family).connect, server.getsockname())
            assert time.monotonic() - began > 0.04
        server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); server.bind('datagrams')
        client = impatient(socket.AF_UNIX, socket.SOCK_DGRAM)
        attempt(lambda: [client.sendto(b'x', 'datagrams') for _ in range(9999)])
    """)
    assert command.words == ["EAGAIN", "EINPROGRESS", "EAGAIN"]


def test_a_client_learns_its_servers_process(box):
    command = box.python("""
        server = socket.socket(socket.AF_UNIX); server.bind('server'); server.listen()
        client = socket.socket(socket.AF_UNIX); client.connect('server')
        print(client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED) == os.getpid())
    """)
    assert command.words == ["True"]


UNDER_A_TIMER = """
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
"""


def test_a_timer_interrupts_a_read_and_no_call_on_a_file(box):
    work = """
failures = 0
for n in range(700):
    made = libc.open(b'f', os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    failures += any((libc.close(made), libc.unlink(b'f'), libc.mkdir(b'd', 0o777), libc.rmdir(b'd')))
count = libc.read(os.pipe()[0], ctypes.create_string_buffer(1), 1)
print(failures, count, errno.errorcode[ctypes.get_errno()])
signal.setitimer(signal.ITIMER_REAL, 0)
os.kill(os.getpid(), signal.SIGALRM)
while 'TracerPid:\\t0' not in open('/proc/self/status').read():
    time.sleep(0.01)
"""
    command = box.python(UNDER_A_TIMER + work)
    failures, *read = command.words
    assert (command.status, read) == (0, ["-1", "EINTR"])
    assert failures == "0" or not tracing.AVAILABLE


def test_a_process_under_a_timer_stops_continues_and_ends_as_usual(box):
    command = box.python(f"""
        import signal
        if not (child := os.fork()):
            exec({UNDER_A_TIMER!r})
            thread = threading.Thread(target=os.mkdir, args=('made',)); thread.start(); thread.join()
            os.kill(os.getpid(), signal.SIGSTOP)
            os._exit(7)
        print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
        time.sleep(0.05)
        print(os.waitpid(child, os.WNOHANG)[0])
        os.kill(child, signal.SIGCONT)
        print(os.WEXITSTATUS(os.waitpid(child, 0)[1]))
    """)
    assert command.words == ["True", "0", "7"]


def test_calls_work_with_the_extra_step_for_kernels_that_lose_answers(box, world, monkeypatch):
    monkeypatch.setattr(listener, "LOSES_ANSWERS", True)
    command = box.python("""
        before = os.listdir('/proc/self/fd')
        os.mkdir('made')
        for _ in range(2):
            with open('made/log', 'a') as log:
                log.write('x')
        print(os.listdir('/proc/self/fd') == before)
    """)
    assert command.words == ["True"]
    assert (world.project / "made" / "log").read_text() == "xx"
