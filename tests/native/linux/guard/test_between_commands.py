"""What one machine's processes share, a session's commands share with each other and not with the host."""

import ctypes
import secrets
import socket
import subprocess

import pytest

from sandbox_core.policy.network import NetworkRules
from sandbox_core.policy.types import NetworkMode
from tests.support.world import eventually

pytestmark = pytest.mark.native
OPEN = NetworkRules(mode=NetworkMode.OPEN)
CREATE = 0o1600
SYSTEM_V = """
libc.shmat.restype = ctypes.c_long
def get(key, flags):
    return libc.shmget(key, 64, flags), libc.semget(key, 1, flags), libc.msgget(key, flags)
def change(by):
    return (ctypes.c_short * 3)(0, by, 0o4000)
message = (ctypes.c_long * 2)(1, 42)
"""


def host_has(key):
    libc = ctypes.CDLL(None)
    return [found >= 0 for found in (libc.shmget(key, 0, 0), libc.semget(key, 0, 0), libc.msgget(key, 0))]


@pytest.fixture
def key():
    return secrets.randbelow(1 << 30) + 1


@pytest.fixture
def hosts_objects(key):
    libc = ctypes.CDLL(None)
    made = libc.shmget(key, 64, CREATE), libc.semget(key, 1, CREATE), libc.msgget(key, CREATE)
    yield made
    subprocess.run(
        ["ipcrm", *(f"-{kind}{number}" for kind, number in zip("msq", made, strict=True))], check=True
    )


@pytest.mark.parametrize(
    "stop",
    [
        "os.kill(pid, 15)",
        "subprocess.run(['pkill', '-g', str(os.getpgid(pid))], check=True)",
        "by_descriptor(os.pidfd_open(pid))",
        "by_descriptor(os.open(f'/proc/{pid}', os.O_RDONLY))",
    ],
)
def test_a_later_command_signals_a_job(box, stop):
    job = box.shell("sleep 120 & echo $!")
    later = box.python(
        f"""
        import signal, subprocess
        pid = {job.words[0]}
        def by_descriptor(descriptor):
            try:
                signal.pidfd_send_signal(descriptor, 15)
            except OSError as error:
                assert error.errno == errno.ENOSYS
                os.kill(pid, 15)
        {stop}
        """
    )
    assert (later.status, later.output) == (0, "")
    job.process.ended.result(20)


def test_system_v_objects_serve_the_next_command_and_end_with_the_session(box, key):
    box.python(f"""{SYSTEM_V}
memory, semaphore, queue = get({key}, {CREATE})
ctypes.memmove(libc.shmat(memory, None, 0), b'shared', 6)
libc.semop(semaphore, change(1), 1), libc.msgsnd(queue, message, 8, 0)
""")
    later = box.python(f"""{SYSTEM_V}
memory, semaphore, queue = get({key}, 0)
assert get({key}, {CREATE}) == (memory, semaphore, queue) and get({key}, 0o3600) == (-1, -1, -1)
message[1] = 0
libc.msgrcv(queue, message, 8, 0, 0o4000)
print(ctypes.string_at(libc.shmat(memory, None, 0)).decode())
print(libc.semop(semaphore, change(-1), 1), message[1])
print(libc.msgctl(queue, 0, None), libc.msgget({key}, 0))
""")
    assert later.words == ["shared", "0", "42", "0", "-1"]
    box.backend.close()
    assert host_has(key) == [False] * 3


def test_the_hosts_system_v_objects_are_closed(box, key, hosts_objects):
    command = box.python(f"""{SYSTEM_V}
memory, semaphore, queue = {hosts_objects}
print(*get({key}, 0), libc.shmat(memory, None, 0), libc.semop(semaphore, change(1), 1))
print(libc.semctl(semaphore, 0, 16, 1), libc.msgsnd(queue, message, 8, 0))
print(libc.shmctl(memory, 0, None), libc.semctl(semaphore, 0, 0), libc.msgctl(queue, 0, None))
""")
    assert command.words == ["-1"] * 10
    box.backend.close()
    assert host_has(key) == [True] * 3


def test_posix_shared_memory_serves_the_next_command(box):
    name = secrets.token_hex(8)
    code = f"import _posixshmem; memory = _posixshmem.shm_open('/{name}', os.O_RDWR | os.O_CREAT)"
    box.python(f"{code}; os.write(memory, b'shared')")
    assert box.python(f"{code}; print(os.read(memory, 9).decode())").words == ["shared"]


@pytest.mark.parametrize("earlier", ["closed", "of another type", "in the private network"])
def test_binding_an_abstract_name_does_not_open_the_hosts_socket_of_that_name(box, world, earlier):
    name = f"\0{world.root}"
    kind = "SOCK_SEQPACKET" if earlier == "of another type" else "SOCK_STREAM"
    stays = earlier == "of another type" or (earlier != "closed" and box.kind.startswith("bubblewrap"))
    binder = box.start_python(
        f"s = socket.socket(socket.AF_UNIX, socket.{kind}); attempt(s.bind, {name!r})\n"
        f"time.sleep({120 * stays})",
        network=NetworkRules() if earlier == "in the private network" else OPEN,
    )
    assert eventually(lambda: binder.words) == ["ok"]
    if not stays:
        binder.process.ended.result(20)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)
        server.listen()
        command = box.python(f"attempt(socket.socket(socket.AF_UNIX).connect, {name!r})", network=OPEN)
    assert command.words == ["ECONNREFUSED"]


def test_sockets_can_be_listed_but_not_closed_by_another(box):
    command = box.python("""
        import struct, subprocess
        server = socket.create_server(('127.0.0.1', 0))
        port = server.getsockname()[1]
        listed = subprocess.run(['ss', '-Hltn', f'sport = {port}'], capture_output=True, text=True)
        print(str(port) in listed.stdout, repr(listed.stderr))
        diagnosis = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 4)
        destroy = struct.pack('=IHH8xBB6x', 72, 21, 5, socket.AF_INET, 6) + port.to_bytes(2) + bytes(46)
        attempt(diagnosis.sendto, destroy, (0, 0))
    """)
    assert command.words == ["True", "''", "EPERM"]
