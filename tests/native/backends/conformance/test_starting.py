"""A command starts as it would from a shell outside, whichever way Sandgate starts it."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import sys
import tempfile

import pytest

from sandbox_core.backends import select as backends
from sandbox_core.backends.base import Command
from sandbox_core.backends.direct import DirectProcess
from sandbox_core.backends.registry import kind_named
from sandbox_core.errors import UsageError
from sandbox_core.policy.settings import BackendSettings
from tests.support.policies import ScriptedGatekeeper, make_policy
from tests.support.world import SANDGATE, eventually

pytestmark = pytest.mark.native

PATIENCE = 60
NATIVE = {"linux": ["bubblewrap", "landlock"], "darwin": ["seatbelt"]}.get(sys.platform, [])
IGNORED = (signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGPIPE)
BLOCKED = (signal.SIGTERM, signal.SIGUSR2)
USUAL_DESCRIPTORS = 777


@pytest.fixture
def odd_parent():
    """This process, with all that a session may have and a command must not inherit."""
    with contextlib.ExitStack() as undo:
        for number in IGNORED:
            undo.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, BLOCKED)
        undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        os.set_inheritable(undo.enter_context(open(os.devnull)).fileno(), True)
        yield


class Way:
    """One way to start a command."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.policy = make_policy(world)
        self.backend = None
        if name != "unsandboxed":
            self.backend = backends.create(world.locations, BackendSettings(kind_named(name)))

    def start(self, argv, streams, env=None, cwd=None, **fields):
        env = self.world.env if env is None else env
        command = Command(tuple(argv), str(cwd or self.world.project), env, *streams, **fields)
        if self.backend is None:
            return DirectProcess(command)
        return self.backend.start(command, ScriptedGatekeeper(self.policy, abort_all=True))

    def run(self, *argv, **options):
        """Its status, output and error output."""
        with contextlib.ExitStack() as files:
            streams = [files.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(3)]
            status = self.start(argv, streams, **options).exited.result(PATIENCE)
            return status, *(os.pread(stream, 1 << 20, 0) for stream in streams[1:])


@pytest.fixture(params=["unsandboxed", *NATIVE])
def way(request, world, odd_parent):
    made = Way(world, request.param)
    yield made
    if made.backend:
        made.backend.close()


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


def wait_for(text, descriptor):
    seen = bytearray()

    def shows():
        if select.select([descriptor], [], [], 0)[0]:
            seen.extend(os.read(descriptor, 4096))
        return text in seen

    eventually(shows, PATIENCE, what=text)
    return bytes(seen)


# The program, PATH, and what is said if it does not run.
SEARCHES = [
    ("./script", "", None),
    ("script", "", None),
    ("script", "/missing::/bin", None),
    ("tool", "folders:unexecutable:good", None),
    ("tool", "script:good", None),
    ("tool", "unexecutable", "Permission denied"),
    ("tool", "folders", "command not found"),
    ("tool", "/bin", "command not found"),
    ("", "/bin", "command not found"),
    ("\udcff", "/bin", "command not found"),
    ("./missing", "/bin", "No such file or directory"),
    ("./unexecutable/tool", "/bin", "Permission denied"),
    ("./folders", "/bin", "Is a directory"),
    ("./script/below", "/bin", "Not a directory"),
    ("./foreign", "/bin", "Exec format error"),
]


def test_a_program_is_found_and_run_as_bash_does_it(way, world):
    for name in ("script", "good/tool"):
        world.write(name, 'echo "no first line: $1"; exit 9').chmod(0o755)
    world.write("unexecutable/tool", "echo wrong")
    world.write("folders/tool/file")
    world.write("foreign", "\x7fELF\0\0\0\0\necho wrong").chmod(0o755)
    ours, expected = {}, {}
    for program, path, complaint in SEARCHES:
        outside = subprocess.run(
            ["/bin/bash", "--norc", "-c", '"$@"', "bash", program, "word"],
            env={"PATH": path},
            cwd=world.project,
            capture_output=True,
        )
        said = os.fsencode(f"sandgate: {program}: {complaint}\n") if complaint else b""
        # Under Seatbelt, the system's shell does the search and has its own words.
        compared = 2 if way.name == "seatbelt" else 3
        expected[program, path] = (outside.returncode, outside.stdout, said)[:compared]
        ours[program, path] = way.run(program, "word", env={"PATH": path})[:compared]
    assert ours == expected
    assert way.run("true", env={})[0] == 0
    world.write("orphan", "#!/missing/interpreter\n").chmod(0o755)
    assert way.run("./orphan")[0] == 127


def test_a_missing_folder_is_the_commands_failure(way, world):
    gone = world.project / "gone"
    said = f"sandgate: cannot enter {gone}: No such file or directory\n"
    assert way.run("true", cwd=gone) == (126, b"", said.encode())


def test_words_and_variables_pass_as_bytes_or_are_refused(way, world):
    odd = os.fsdecode(b"\xff\xfe")
    assert way.run("printf", "[%s]", odd, "", "a\nb") == (0, b"[\xff\xfe][][a\nb]", b"")
    status, listing, _ = way.run("/usr/bin/env", env={"ODD": odd, "": "nameless", "A=B": "c"})
    assert (status, b"ODD=\xff\xfe\n" in listing) == (0, True)
    assert b"nameless" not in listing and b"A=B" not in listing
    for argv, env in (([], {}), (["echo", "a\0b"], {}), (["true"], {"A": "\0"}), (["echo", "\ud800"], {})):
        with pytest.raises(UsageError):
            way.run(*argv, env=env)
    status, _, said = way.run("true", *["x" * 100_000] * 80)
    assert (status, said.endswith(b": Argument list too long\n")) == (126, True)


def test_no_signal_is_ignored_or_blocked(way):
    with open(os.devnull, "r+") as nothing:
        statuses = {}
        for number in (*IGNORED, *BLOCKED):
            process = way.start(["sleep", "5"], [nothing.fileno()] * 3)
            process.signal(number)
            statuses[number] = process.exited
        ended_by = {number: -exited.result(PATIENCE) for number, exited in statuses.items()}
    assert ended_by == {number: number for number in statuses}


def test_limits_umask_and_descriptors_are_not_the_sessions(way):
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > USUAL_DESCRIPTORS
    hard = subprocess.run(["sh", "-c", "ulimit -Hn"], capture_output=True).stdout
    script = "ulimit -Sn; ulimit -Hn; umask"
    assert way.run("sh", "-c", script, umask=0o027, open_files=USUAL_DESCRIPTORS) == (
        0,
        b"%d\n%s0027\n" % (USUAL_DESCRIPTORS, hard),
        b"",
    )
    script = 'for n in {0..200}; do [ -e /dev/fd/$n ] && echo "$n"; done; true'
    assert way.run("bash", "--norc", "-c", script) == (0, b"0\n1\n2\n", b"")


@pytest.mark.parametrize("flags", ["", "--no-sandbox"])
def test_a_command_gets_its_own_clients_descriptor_limit(world, flags):
    script = f'for n in 300 700; do (ulimit -Sn $n; "$0" run {flags} -- sh -c "ulimit -Sn"); done'
    done = subprocess.run(
        ["sh", "-c", script, SANDGATE],
        env=world.env,
        cwd=world.project,
        input="",
        capture_output=True,
        text=True,
    )
    # Only Linux shows another process's limits.
    assert (done.stdout == "300\n700\n") is (sys.platform == "linux"), done


def test_a_terminal_is_taken_only_when_asked_for(way, terminal):
    ours, theirs = terminal
    script = ["sh", "-c", "echo typed > /dev/tty"]
    assert way.start(script, [theirs] * 3).exited.result(PATIENCE) != 0
    assert way.start(script, [theirs] * 3, terminal=True).exited.result(PATIENCE) == 0
    wait_for(b"typed", ours)
    # With every stream redirected there is none to take.
    assert way.run("echo", "plain", terminal=True) == (0, b"plain\n", b"")


def test_a_command_on_a_terminal_starts_like_any_other(way, world, terminal):
    ours, theirs = terminal
    world.write("script", 'echo "locale[$LC_CTYPE]"; exec sleep 5').chmod(0o755)
    process = way.start(["./script"], [theirs] * 3, env={"PATH": os.defpath}, terminal=True)
    assert b"locale[]" in wait_for(b"\n", ours)
    os.write(ours, b"\x03")
    assert process.exited.result(PATIENCE) == -signal.SIGINT


def test_a_background_job_outlives_its_command_and_its_terminal(way, world):
    ours, theirs = os.openpty()
    script = "(until [ -e go ]; do sleep 0.02; done; touch survived; exec sleep 300) & exit 3"
    process = way.start(["sh", "-c", script], [theirs] * 3, terminal=True)
    assert process.exited.result(PATIENCE) == 3
    os.close(theirs)
    os.close(ours)
    world.write("go", "")
    eventually((world.project / "survived").exists)
    assert not process.ended.done()
    process.kill()
    process.ended.result(PATIENCE)


def test_closing_the_terminal_hangs_up_on_a_command_that_still_runs(way):
    ours, theirs = os.openpty()
    process = way.start(["sh", "-c", "sleep 300 & echo ready; wait"], [theirs] * 3, terminal=True)
    os.close(theirs)
    wait_for(b"ready", ours)
    os.close(ours)
    assert process.exited.result(PATIENCE) == -signal.SIGHUP
    process.ended.result(PATIENCE)


def test_a_command_on_a_terminal_takes_signals_and_is_not_stranded_by_ctrl_z(way, terminal):
    ours, theirs = terminal
    script = "echo ready; read line; echo got $line; exec sleep 300"
    process = way.start(["sh", "-c", script], [theirs] * 3, terminal=True)
    wait_for(b"ready", ours)
    os.write(ours, b"\x1a")
    wait_for(b"^Z", ours)
    os.write(ours, b"more\n")
    wait_for(b"got more", ours)
    process.signal(signal.SIGTERM)
    assert process.exited.result(PATIENCE) == -signal.SIGTERM
