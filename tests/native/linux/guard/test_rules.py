"""No way of spelling, aliasing or racing gets a write past a rule."""

import os
import subprocess

import pytest

from sandbox_core.linux.syscalls import NUMBERS
from tests.support.world import eventually

pytestmark = pytest.mark.native


def test_globs_stop_existing_and_new_names_without_a_prompt(box, world):
    world.write("old.key", "kept")
    command = box.shell(
        "echo x > old.key; echo x > .env; mkdir a; echo x > a/new.key; echo x > f; mv f f.key; ln f g.key; "
        "ln -s f h.key; rm old.key; mv old.key free; ln old.key alias; ln -s .env link; echo x > link",
        deny_write=("*.key", ".env"),
    )
    assert command.output.count("Permission denied") == 10, command.output
    assert sorted(os.listdir(world.project)) == ["a", "f", "link", "old.key"]
    assert (world.project / "old.key").read_text() == "kept"
    assert command.gatekeeper.asked == []


def test_a_request_names_the_real_path_and_the_written_one(box, world):
    (world.project / "link").symlink_to(world.outside)
    (request,) = box.shell("mkdir link/new").gatekeeper.asked
    assert (request.target, request.written) == (f"{world.outside}/new", f"{world.project}/link/new")
    assert request.folder and request.new_folder


@pytest.mark.parametrize(
    "path",
    [
        "../out",
        "sub/../../out",
        "/proc/self/cwd/../out",
        "/proc/self/root{project}/../out",
        "up/out",
        "dangling",
    ],
)
def test_a_roundabout_path_is_judged_by_where_it_leads(box, world, path):
    (world.project / "sub").mkdir()
    (world.project / "up").symlink_to("..")
    (world.project / "dangling").symlink_to("../out")
    command = box.shell(f"echo x > {path.format(project=world.project)}")
    assert [request.target for request in command.gatekeeper.asked] == [f"{world.project.parent}/out"]
    assert not (world.project.parent / "out").exists()


@pytest.mark.parametrize(
    "denied", ["a/*.key", "./*a/deep/*.key", "./*b/deep/*.key", "a/deep/x.key", "b/deep/missing"]
)
def test_moving_a_parent_does_not_escape_a_rule(box, world, denied):
    world.write("a/deep/x.key")
    assert box.shell("mv a b", deny_write=(denied,)).status != 0
    assert os.listdir(world.project) == ["a"]
    assert box.shell("mv a b", deny_write=("*.pem",)).status == 0


def test_exchanging_folders_checks_both(box, world):
    world.write("a/plain")
    world.write("b/x.key")
    code = f"attempt(raw, {NUMBERS['renameat2']}, -100, b'a', -100, b'b', 2)"
    assert box.python(code, deny_write=("./*a/*.key",)).words == ["EACCES"]
    assert box.python(code).words == ["ok"]
    assert (world.project / "a" / "x.key").exists()


@pytest.mark.parametrize(
    "script",
    [
        "mkdir -p t/hooks; echo x > t/hooks/pre-commit; mv t .git",
        "mkdir -p t/hooks; echo x > t/hooks/pre-commit; ln -s t .git",
        "mkdir t; ln -s t s; mv s .git",
        "mkdir t; ln -s t s; ln -P s .git",
        "mkdir -p $TMPDIR/t; echo x > $TMPDIR/t/.envrc; mv $TMPDIR/t .git",
    ],
)
def test_a_protected_name_cannot_be_assembled_elsewhere(box, world, script):
    assert box.shell(script).gatekeeper.asked
    assert not os.path.lexists(world.project / ".git")


def test_a_protected_file_cannot_be_carried_in_inside_a_folder(box, world):
    command = box.shell("mkdir $TMPDIR/t; echo x > $TMPDIR/t/.envrc; mv $TMPDIR/t sub")
    assert [request.target for request in command.gatekeeper.asked] == [f"{world.project}/sub/.envrc"]
    assert not (world.project / "sub").exists()


def test_a_file_made_without_a_name_cannot_take_a_denied_one(box, world):
    command = box.python(
        """
        made = os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o644)
        os.write(made, b'content')
        for name in ('x.key', 'x.txt'):
            attempt(os.link, f'/proc/self/fd/{made}', name, dst_dir_fd=os.open('.', os.O_PATH))
        """,
        deny_write=("*.key",),
    )
    assert command.words == ["EACCES", "ok"]
    assert (world.project / "x.txt").read_text() == "content"


RACER = r"""
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static char name[16] = "a.txt";
static void *respell(void *_) {
    for (;;) { strcpy(name, "a.key"); usleep(1); strcpy(name, "a.txt"); usleep(1); }
}
static void *relink(void *_) {
    for (int n = 0;; n++) { symlink(n % 2 ? "open" : "closed", "next"); rename("next", "door"); }
}
int main(void) {
    pthread_t thread;
    int made[2] = {0}, refused[2] = {0};
    pthread_create(&thread, 0, respell, 0);
    pthread_create(&thread, 0, relink, 0);
    for (int n = 0; n < 3000; n++) {
        int file = open(n % 2 ? name : "door/file", O_CREAT | O_WRONLY, 0644);
        if (file < 0) refused[n % 2]++; else made[n % 2]++, close(file);
    }
    printf("%d %d %d %d\n", made[0], refused[0], made[1], refused[1]);
}
"""


def test_a_racing_thread_never_gets_a_denied_name(box, world):
    subprocess.run(
        ["gcc", "-pthread", "-o", "racer", world.write("racer.c", RACER)], cwd=world.project, check=True
    )
    (world.project / "open").mkdir()
    (world.project / "closed").mkdir()
    command = box.shell("./racer", deny_write=("*.key", "closed/*"))
    assert all(int(count) > 0 for count in command.words), "each race must have gone both ways"
    assert not (world.project / "a.key").exists()
    assert not (world.project / "closed" / "file").exists()


def test_one_command_cannot_fill_a_folder_while_another_moves_it(box, world):
    (world.project / "open").mkdir()
    options = {"deny_write": ("./*vault/*.key",), "ask": False}
    filler = box.start_python(
        """
        os.chdir('open')
        print('ready', flush=True)
        while True:
            try:
                os.close(os.open('x.key', os.O_CREAT | os.O_WRONLY))
                os.unlink('x.key')
            except OSError:
                pass
        """,
        **options,
    )
    eventually(lambda: filler.words)
    mover = box.start_python(
        """
        moved = refused = 0
        for _ in range(400):
            try:
                os.rename('open', 'vault')
            except PermissionError:
                refused += 1
                continue
            moved += 1
            assert os.listdir('vault') == []
            os.rename('vault', 'open')
        print(moved, refused)
        """,
        **options,
    )
    assert mover.status == 0, mover.output
    assert int(mover.words[0]) > 0
    filler.process.kill()


def test_a_command_has_no_power_over_file_modes_even_as_root(box, world):
    world.write("fixed", "kept").chmod(0o444)
    command = box.python("""
        attempt(open, 'fixed', 'w')
        attempt(os.chown, 'fixed', os.getuid() + 1, -1)
        attempt(os.mknod, 'disk', 0o60600, os.makedev(1, 3))
    """)
    assert command.words == ["EACCES", "EPERM", "EPERM"]


def test_the_ways_around_the_guard_are_closed(box):
    command = box.python(f"""
        numbers = {NUMBERS}
        attempt(raw, numbers['io_uring_setup'], 1, ctypes.create_string_buffer(120))
        attempt(raw, numbers['openat2'], -100, b'new', bytes(24), 24)
        attempt(raw, numbers['getsockname'] | 0x40000000, -1, 0, 0)
        attempt(raw, 463, -100, b'.', 0, 0, 0, 0)
        attempt(raw, numbers['unshare'], 0x10000000)
        attempt(raw, numbers['seccomp'], 1, 8, 0)
        attempt(socket.socket, socket.AF_VSOCK)
        attempt(socket.socket, socket.AF_INET, socket.SOCK_STREAM, 262)
        attempt(raw, numbers['ioctl'], os.open('.', os.O_RDONLY), 0x40086602, bytes(8))
        attempt(open, '/proc/self/mem', 'r+b')
    """)
    expected = "ENOSYS ENOSYS ENOSYS ENOSYS EPERM EBUSY EAFNOSUPPORT EPROTONOSUPPORT ENOTTY EACCES"
    assert command.words == expected.split()


def test_a_command_cannot_type_into_its_terminal(box):
    master, terminal = os.openpty()
    code = f"attempt(raw, {NUMBERS['ioctl']}, 0, 0x5412 | 1 << 32, b'x')"
    box.python(code, stdio=(terminal,) * 3, terminal=True)
    assert os.read(master, 100) == b"EPERM\r\n"
    os.close(master)
    os.close(terminal)


def test_a_terminal_of_the_users_stays_closed_even_with_everything_allowed(box):
    master, terminal = os.openpty()
    name = os.ttyname(terminal)
    command = box.python(
        f"for mode in os.O_WRONLY, os.O_RDONLY: attempt(os.open, '{name}', mode)", allow_write=("/",)
    )
    assert len(command.words) == 2 and set(command.words) <= {"EACCES", "ENOENT"}
    os.close(master)
    os.close(terminal)


def test_a_long_run_of_allowed_files_does_not_dull_the_rules(box, world):
    command = box.start_python(
        """
        for number in range(100):
            open(f'file{number}', 'w').close()
        for name in ('x.key', 'named', '.envrc', 'plain'):
            attempt(open, name, 'w')
        while not os.path.exists('go'):
            time.sleep(0.02)
        attempt(open, 'late', 'w')
        """,
        deny_write=("*.key", "./named"),
        ask=False,
    )
    eventually(lambda: len(command.words) == 4)
    command.gatekeeper.policy = box.policy(allow_write=())
    world.write("go")
    assert command.finish().words == ["EACCES", "EACCES", "EACCES", "ok", "EACCES"]


@pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("hidden", ["./*conf/deep/*.pem", "conf/deep/a.pem"])
def test_a_hidden_file_cannot_be_carried_to_a_readable_name(box, world, hidden):
    world.write("conf/deep/a.pem", "dummy-secret")
    command = box.shell(
        "mv conf one; mv conf/deep two; ln conf/deep/a.pem three; cat <> conf/deep/a.pem; grep -r dummy .",
        deny_read=(hidden,),
    )
    assert "dummy-secret" not in command.output
    assert os.listdir(world.project) == ["conf"]
    assert (world.project / "conf/deep/a.pem").exists()
