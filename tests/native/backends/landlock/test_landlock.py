"""What the Landlock backend must do without namespaces, on new kernels and on the oldest it accepts."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from sandbox_core.backends.landlock.backend import probe
from sandbox_core.errors import BackendError
from sandbox_core.linux.guard.proc import ancestors
from sandbox_core.linux.syscalls import NUMBERS
from sandbox_core.policy.settings import BackendSettings
from tests.support.processes import LIBC_SIGNALS
from tests.support.world import REPOSITORY, alive, eventually

pytestmark = pytest.mark.native


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "120"], env={"DUMMY_TOKEN": "dummy"}, start_new_session=True) as process:
        yield process
        process.kill()


def test_the_probe_passes(world):
    assert [check.passed for check in probe(world.locations, BackendSettings())] == [True, True]


def test_exit_statuses(box, world):
    world.write("plain")
    world.write("script", "exit 9").chmod(0o755)
    statuses = [box.start(program).status for program in ("true", "missing", "./plain", "./script", "")]
    assert statuses == [0, 127, 126, 9, 127]
    assert box.shell("kill -TERM $$").status == -signal.SIGTERM


def test_a_command_starts_clean(box):
    command = box.shell("ls /proc/$$/fd; exec grep -E 'CapPrm|CapEff|SigIgn|SigBlk' /proc/self/status")
    assert command.words[:3] == ["0", "1", "2"]
    assert [int(word, 16) & ~LIBC_SIGNALS for word in command.words[4::2]] == [0] * 4


def test_ordinary_work_does_not_ask(box, world):
    world.write(world.home / ".gitconfig", "[user]\nname = A\nemail = a@example.com\n")
    world.write(world.home / ".npmrc", "dummy=1\n")
    world.write("main.c", "int main(void) { return 0; }\n")
    world.write("run.js", "console.log(require('child_process').execSync('echo node').toString())")
    world.write("package.json", '{"scripts": {"go": "node run.js"}}')
    subprocess.run(["git", "init", "-q"], cwd=world.project, check=True)
    command = box.shell(
        "set -e; git add -A; git commit -qm first; echo >> main.c; git stash -uq; git log --format=%an; "
        "gcc -o main main.c; ./main; npm run --silent go; tar cf $(mktemp) .; sed -i s/0/1/ main.c"
    )
    assert (command.status, command.words) == (0, ["A", "node"])
    assert command.gatekeeper.asked == []


def test_reads_outside_the_policy_fail(box, world):
    secret = world.write(world.outside / "file", "content")
    (world.project / "link").symlink_to(secret)
    script = f"cat {secret}; cat link; cat <> {secret}; ls {world.outside}"
    assert box.shell(script).output.count("Permission denied") == 4
    assert box.shell(f"cat {secret}", allow_read=(world.outside,)).output == "content"


def test_secrets_and_denied_paths_are_carved_out_of_a_broad_allowance(box, world):
    for name in (".ssh/key", "notes/private/a", "notes/public"):
        world.write(world.home / name, name + "\n")
    rules = {"allow_read": ("/",), "deny_read": ("~/notes/private",)}
    command = box.shell("cd; cat .ssh/key notes/private/a notes/public 2> /dev/null", **rules)
    assert command.words == ["notes/public"]
    assert any("hidden inside" in line for line in box.backend.weaknesses(box.policy(**rules)))


def test_an_allowing_glob_opens_only_its_matches(box, world):
    for name in ("a.csv", "deep/b.csv", "c.txt"):
        world.write(world.outside / name, name + "\n")
    script = f"cd {world.outside}; cat a.csv deep/b.csv c.txt 2> /dev/null"
    assert box.shell(script, allow_read=(f"{world.outside}/*.csv",)).words == ["a.csv", "deep/b.csv"]


@pytest.mark.parametrize("entry", [".env", "*.pem", "./private", "~/**/*.key"])
def test_a_rule_that_cannot_be_enforced_is_refused_by_name(box, world, entry):
    with pytest.raises(BackendError) as refusal:
        box.shell("touch ran", deny_read=(entry,))
    assert f"“{entry}”" in refusal.value.message and "bubblewrap" in refusal.value.message
    assert not (world.project / "ran").exists()


def test_a_deny_that_touches_nothing_allowed_is_accepted(box, world):
    assert (
        box.shell(
            "true", deny_read=("~/.ssh", world.home, f"{world.outside}/*.key", f"{world.root}/h*")
        ).status
        == 0
    )


def test_other_processes_are_out_of_reach(box, bystander):
    pid = bystander.pid
    command = box.python(f"""
        import fcntl, resource, signal
        attempt(os.kill, {pid}, 15)
        attempt(os.killpg, {pid}, 15)
        attempt(os.kill, os.getppid(), 0)
        attempt(raw, {NUMBERS["tgkill"]}, {pid}, {pid}, 15)
        attempt(resource.prlimit, {pid}, resource.RLIMIT_NOFILE, (1, 1))
        attempt(os.setpriority, os.PRIO_PROCESS, {pid}, 19)
        attempt(os.sched_setaffinity, {pid}, [0])
        attempt(signal.pidfd_send_signal, os.pidfd_open({pid}), 15)
        print('ok' if libc.ptrace(0x4206, {pid}, 0, 0) == 0 else 'refused')
        for name, mode in ('environ', 'r'), ('mem', 'r'), ('mem', 'w'), ('fd/1', 'a'), ('oom_score_adj', 'w'):
            attempt(open, '/proc/{pid}/' + name, mode)
    """)
    assert len(command.words) == 14 and "ok" not in command.words, command.output
    assert bystander.poll() is None


def test_a_job_outlives_its_command_and_a_later_one_can_end_it(box):
    first = box.shell("sleep 120 & echo $!")
    assert first.status == 0 and not first.process.ended.done()
    assert box.shell(f"kill {first.words[0]}").status == 0
    first.process.ended.result(30)


DAEMONS = "(setsid sh -c 'trap \"\" TERM HUP; echo $$; exec sleep 120' &); echo $$; exec sleep 120"


def start_daemons(box):
    command = box.start_shell(DAEMONS)
    eventually(lambda: len(command.words) == 2)
    return command, [int(word) for word in command.words]


def test_killing_a_command_ends_its_daemons(box):
    command, pids = start_daemons(box)
    command.process.kill()
    command.process.ended.result(30)
    assert not any(map(alive, pids))


@pytest.mark.parametrize("helper", ["supervisor", "spawner"])
def test_losing_a_helper_ends_the_command_and_the_next_one_runs(box, helper):
    command, pids = start_daemons(box)
    line = ancestors(pids[0])
    spawner = line[line.index(os.getpid()) - 1]
    os.kill(spawner if helper == "spawner" else line[line.index(spawner) - 1], signal.SIGKILL)
    command.process.ended.result(30)
    eventually(lambda: not any(map(alive, [*pids, spawner])))
    assert box.shell("true").status == 0


def test_nothing_outlives_a_killed_session(world):
    code = f"""
import contextlib, sys, time
from tests.support.guarded import Box
from tests.support.world import World
world = World({str(world.root / "inner")!r})
Box(world, "landlock").start_shell({DAEMONS!r}, stdio=(0, 1, 2))
time.sleep(120)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=REPOSITORY, stdout=subprocess.PIPE) as session:
        pids = [int(session.stdout.readline()) for _ in range(2)]
        line = ancestors(pids[0])
        session.kill()
    eventually(lambda: not any(map(alive, pids + line[: line.index(session.pid)])))


def test_a_terminal_gives_job_control_and_interrupts(box):
    master, terminal = os.openpty()
    script = "trap 'echo trapped; exit 3' INT; echo ready; while :; do sleep 0.05; done"
    command = box.start("bash", "-c", script, stdio=(terminal,) * 3, terminal=True)
    assert os.read(master, 100).startswith(b"ready")
    os.write(master, b"\x03")
    assert command.status == 3
    os.close(master)
    os.close(terminal)


def test_servers_are_tied_to_loopback_and_a_probed_port_is_free_again(box):
    command = box.python("""
        with socket.socket() as trial:
            trial.bind(('', 0)); port = trial.getsockname()[1]
        server = socket.socket(); server.bind(('', port)); server.listen(); server.listen(5)
        print(server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b'\\0').decode())
        attempt(server.setsockopt, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'')
        attempt(socket.create_connection, ('127.0.0.1', port))
    """)
    assert command.words == ["lo", "EPERM", "ok"]


def test_the_hosts_sockets_are_closed(box, world):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(world.project / "host.sock"))
        unix.listen()
        command = box.python(f"""
            attempt(socket.create_connection, {tcp.getsockname()})
            attempt(socket.socket(socket.AF_UNIX).connect, 'host.sock')
            attempt(lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'host.sock'))
        """)
    assert command.words == ["ECONNREFUSED", "EACCES", "EACCES"]


def test_commands_leave_no_descriptor_or_thread_behind(box):
    def in_use():
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    def run():
        box.shell("echo x > file; chmod +x file; rm file", stdio=(0, 1, 2)).process.ended.result(30)
        box.forget_output()

    run()
    before = in_use()
    for _ in range(20):
        run()
    eventually(lambda: all(now <= then for now, then in zip(in_use(), before, strict=True)))


def test_one_thread_can_name_another(box):
    command = box.python("""
        thread = threading.Thread(target=time.sleep, args=(60,), daemon=True); thread.start()
        print(libc.pthread_setname_np(ctypes.c_ulong(thread.ident), b'worker'))
        print(open(f'/proc/self/task/{thread.native_id}/comm').read())
    """)
    assert command.words == ["0", "worker"]
