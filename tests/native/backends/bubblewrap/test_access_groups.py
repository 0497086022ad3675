"""Commands see each other, but one can look into another only if that gives it nothing."""

import json

import pytest

from sandbox_core.linux.syscalls import NUMBERS
from sandbox_core.policy.network import NetworkRules
from sandbox_core.policy.types import Entry, Level, NetworkMode
from tests.support.servers import Servers, answer_http

pytestmark = pytest.mark.native
PYTHON = ["/usr/bin/python3", "-I", "-c"]

HOLDER = """
import ctypes, os, sys
os.dup2(os.open(sys.argv[1], os.O_RDONLY), 9)
memory = ctypes.create_string_buffer(8)
print(os.getpid(), ctypes.addressof(memory), 'ready', flush=True)
sys.stdin.read()
"""
LOOKER = f"""
import ctypes, json, os, sys
pid, address = map(int, sys.argv[1:3])
libc, word = ctypes.CDLL(None), ctypes.create_string_buffer(8)
here, there = ((ctypes.c_size_t * 2)(at, 8) for at in (ctypes.addressof(word), address))
one, none = ctypes.c_ulong(1), ctypes.c_ulong(0)

def opens(name, flags=os.O_RDONLY):
    try:
        return os.open(f'/proc/{{pid}}/{{name}}', flags) >= 0
    except OSError:
        return False

os.kill(pid, 0)
ways = {{name: opens(name) for name in ('environ', 'fd/9', 'cwd', 'root', 'mem', 'maps', 'auxv')}}
ways['writing mem'] = opens('mem', os.O_RDWR)
ways['writing fd'] = opens('fd/1', os.O_WRONLY)
ways['writing cwd'] = opens('cwd/planted', os.O_WRONLY | os.O_CREAT)
ways['process_vm_readv'] = libc.process_vm_readv(pid, here, one, there, one, none) == 8
ways['process_vm_writev'] = libc.process_vm_writev(pid, here, one, there, one, none) == 8
ways['pidfd_getfd'] = libc.syscall({NUMBERS["pidfd_getfd"]}, os.pidfd_open(pid), 9, 0) >= 0
ways['ptrace'] = libc.ptrace(0x4206, pid, none, none) == 0
print(json.dumps([name for name in ways if ways[name]]))
"""
# Yama may refuse the other ways between any two commands.
AMONG_EQUALS = {"environ", "fd/9", "cwd", "root", "maps"}


class Holder:
    """A command that has a file open."""

    def __init__(self, rig, policy, path="/dev/null"):
        self.rig, self.running = rig, rig.start([*PYTHON, HOLDER, path], policy)
        self.running.wait_for("ready")

    def ways_in(self, policy):
        result = self.rig.run([*PYTHON, LOOKER, *self.running.output().split()], policy)
        assert result.status == 0, result.stderr
        return set(json.loads(result.stdout))


@pytest.fixture
def secret(world):
    return world.write(world.outside / "secret", "dummy")


@pytest.mark.parametrize("without", ["", "fuse,listener"])
def test_only_a_command_with_equal_access_gets_in(make_rig, world, secret, without):
    rig = make_rig(without)
    loose = {"allow_read": (".", world.outside), "network": NetworkRules(mode=NetworkMode.OPEN)}
    holder = Holder(rig, rig.policy(**loose), secret)
    assert holder.ways_in(rig.policy(**loose)) >= AMONG_EQUALS
    for stricter in (
        {"allow_read": (".",)},
        {"deny_read": (secret,)},
        {"level": Level("r")},
        {"network": NetworkRules()},
    ):
        assert holder.ways_in(rig.policy(**loose | stricter)) == set(), stricter
    holder.running.finish()


def test_what_a_job_opened_before_a_revocation_is_closed_to_later_commands(rig, world, secret):
    holder = Holder(rig, rig.policy(allow_read=(".", world.outside)), secret)
    rig.change(holder.running, revoked := rig.policy())
    assert holder.ways_in(revoked) == set()
    holder.running.finish()


def test_a_grant_keeps_commands_together_until_it_is_revoked(rig, world):
    holder = Holder(rig, before := rig.policy())
    rig.change(holder.running, granted := rig.policy(allow_read=(".", world.outside)))
    assert holder.ways_in(granted) >= AMONG_EQUALS
    rig.change(holder.running, before)
    assert holder.ways_in(before) == set()
    holder.running.finish()


def test_a_stricter_command_has_other_shared_memory(rig):
    assert rig.run("touch /dev/shm/left; ipcmk -M 1").status == 0
    look = "ls /dev/shm; ipcs | grep -c ^0x"
    assert rig.run(look, rig.policy(level=Level("r"))).stdout == "0\n"
    assert rig.run(look).stdout == "left\n1\n"


def test_the_user_is_told_when_running_commands_part(rig, world):
    left, raised = Holder(rig, policy := rig.policy()).running, Holder(rig, policy).running
    assert left.process.outlived_access(policy) == []
    rig.change(raised, wider := rig.policy(allow_read=(".", world.outside)))
    assert "look into a command" in "".join(left.process.outlived_access(policy))
    assert raised.process.outlived_access(wider) == []
    left.finish()
    raised.finish()


@pytest.mark.parametrize("without", ["", "fuse,listener"])
def test_a_looser_commands_proxy_password_is_not_to_be_found(make_rig, without):
    rig = make_rig(without)
    loose = rig.start('echo "$HTTPS_PROXY ready"; read _')
    loose.wait_for("ready")
    password = loose.output().partition("@")[0].rpartition(":")[2]
    search = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/mountinfo"
    assert password in rig.run(search).stdout
    assert password not in rig.run(search, rig.policy(level=Level("r"))).stdout
    loose.finish()


def test_another_commands_proxy_password_gives_none_of_its_hosts(rig):
    with Servers() as servers:
        port = servers.start(answer_http(b"served")).port
        allowed = (Entry(f"localhost:{port}", "test"),)
        fetch = f"curl -fsS --noproxy '' http://localhost:{port}"
        script = f'echo "$http_proxy" >proxy; {fetch}; read _'
        loose = rig.start(script, rig.policy(network=NetworkRules(allowed=allowed)))
        loose.wait_for("served")
        stricter = rig.run(f'{fetch} --proxy "$(cat proxy)"')
        assert "403" in stricter.stderr and len(stricter.gatekeeper.asked) == 1
        loose.finish()
