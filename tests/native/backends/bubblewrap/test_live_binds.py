"""A folder that is granted while a command runs is the real folder, and can be taken back."""

import fcntl
import os
import shlex
from pathlib import Path

import pytest

from tests.support import file_calls
from tests.support.guarded import PYTHON
from tests.support.world import eventually

pytestmark = pytest.mark.native

# What libuv's copyfile does.
COPY_ONTO_ITSELF = """
import os
source = os.open("f", os.O_RDONLY); before = os.fstat(source)
target = os.open("f", os.O_WRONLY | os.O_CREAT)
if not os.path.samestat(before, os.fstat(target)): os.ftruncate(target, 0)
"""
WATCH = """
import ctypes, os, select
os.listdir(".")
libc = ctypes.CDLL(None); events = libc.inotify_init(); libc.inotify_add_watch(events, b".", 0x100)
print("watching", flush=True); assert select.select([events], [], [], 20)[0]
"""


def python(code):
    return f"python3 -Ic {shlex.quote(code)}"


@pytest.fixture
def folder(world):
    world.write(world.outside / "ref/sub/deep", "deep\n")
    return world.write(world.outside / "ref/f", "text\n").parent


def granting(rig, script, **rules):
    """Start it, and answer its first prompt with these rules."""
    running = rig.start(script)
    running.held()
    rig.change(running, rig.policy(**rules))
    return running


@pytest.mark.parametrize("start", ["cd {0}", "cd {0}/sub; cd ..", "cd {0}/..; cd ref"])
@pytest.mark.parametrize("first", ["cat f", "ls", "touch new", "mkdir new"])
def test_files_have_the_hosts_identity(rig, folder, start, first):
    script = f"{start.format(folder)}; {first} >/dev/null; stat -c %d:%i f {folder}/f; pwd -P"
    found = (folder / "f").stat()
    done = granting(rig, script, allow_write=[".", str(folder)]).finish()
    assert done.stdout.split() == [f"{found.st_dev}:{found.st_ino}"] * 2 + [str(folder)]


@pytest.mark.parametrize("grant", ["", "/f"])
@pytest.mark.parametrize(
    "line", [python(COPY_ONTO_ITSELF), "! timeout 5 cat f >>f", "head -c0 f; ! cp f ./f"]
)
def test_a_file_copied_onto_itself_is_unchanged(rig, folder, grant, line):
    done = granting(rig, f"cd {folder}; {line}", allow_write=[".", f"{folder}{grant}"]).finish()
    assert (done.status, (folder / "f").read_text()) == (0, "text\n"), done.stderr


def test_every_file_call_does_what_it_does_outside(user, world, folder):
    script = world.write("file_calls.py", Path(file_calls.__file__).read_text())
    done = user.run(f"cd {folder} && touch first && {PYTHON} -S {script} .", "session")
    assert (file_calls.failures(done.stdout), user.asked) == ({}, [("write", f"{folder}/first")])


def test_a_folder_at_the_top_can_be_granted(rig):
    running = granting(rig, "cd /run && ls >/dev/null; stat -c %d . /run; pwd -P", allow_read=[".", "/run"])
    assert running.finish().stdout.split() == [str(os.stat("/run").st_dev)] * 2 + ["/run"]


def test_many_processes_carry_on_through_the_change(rig, folder):
    work = "for m in $(seq 9); do cat deep; echo x >>$n; done"
    script = f"cd {folder}/sub; for n in $(seq 8); do ({work}) & done | cat"
    done = granting(rig, script, allow_write=[".", str(folder)]).finish()
    assert (done.stdout.count("deep"), done.stderr) == (72, "")
    assert {(folder / f"sub/{n}").read_text() for n in range(1, 9)} == {"x\n" * 9}


def test_a_watch_hears_of_the_hosts_changes(rig, folder):
    running = granting(rig, f"cd {folder}; {python(WATCH)}", allow_read=[".", str(folder)])
    running.wait_for("watching")
    (folder / "new").touch()
    assert running.finish().status == 0


def test_the_hosts_lock_holds_inside(rig, folder):
    with (folder / "f").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        running = granting(rig, f"flock -n -E 9 {folder}/f true", allow_write=[".", str(folder)])
        assert running.finish().status == 9


def test_a_read_grant_gives_no_write_until_that_is_granted(rig, folder):
    script = f"cd {folder}; cat f; echo new >g; test -w . && cat g"
    running = granting(rig, script, allow_read=[".", str(folder)])
    running.wait_for("text")
    assert running.held().target == f"{folder}/g"
    assert not (folder / "g").exists()
    rig.change(running, rig.policy(allow_write=[".", str(folder)]))
    assert running.finish().stdout == "text\nnew\n"


@pytest.mark.parametrize("place", ["", "/sub"])
def test_what_is_denied_in_it_stays_hidden(rig, world, folder, place):
    world.write(f"{folder}{place}/old.key", "SECRET")
    script = f"cd {folder}{place}; cat {folder}/f; read _; cat old.key new.key {folder}{place}/*.key"
    running = granting(rig, script, allow_read=[".", str(folder)], deny_read=[f"{folder}/*.key"])
    running.wait_for("text")
    world.write(f"{folder}{place}/new.key", "SECRET")
    rig.backend.policy_changed()
    running.type()
    assert running.finish().stdout == "text\n"


@pytest.mark.parametrize("place", ["", "/sub"])
def test_revoking_takes_it_back_from_a_process_that_works_in_it(rig, folder, place):
    name = "deep" if place else "f"
    script = f"cd {folder}{place}; cat {name}; echo read; read _; cat {name}"
    running = granting(rig, script, allow_read=[".", str(folder)])
    running.wait_for("read")
    narrow = rig.policy()
    rig.change(running, narrow)
    assert running.process.outlived_access(narrow) == []
    running.type()
    assert running.held().target == f"{folder}{place}/{name}"
    running.process.kill()


def test_a_process_that_went_deeper_is_reported_after_a_revoke(rig, folder):
    running = granting(
        rig, f"cat {folder}/f; cd {folder}/sub; echo in; read _", allow_read=[".", str(folder)]
    )
    running.wait_for("in")
    narrow = rig.policy()
    rig.change(running, narrow)
    assert f"a way into {folder}/sub" in " ".join(running.process.outlived_access(narrow))
    running.process.kill()


def test_the_project_keeps_its_covers_under_a_granted_parent(rig, world):
    world.write(world.project.parent / "beside", "beside\n")
    (world.project / "deep").mkdir()
    script = "cd deep; (cd ../..; cat beside); read _; cat new.key; echo x >made; pwd -P"
    running = granting(rig, script, allow_read=[str(world.project.parent)], deny_read=["*.key"])
    running.wait_for("beside")
    world.write(world.project / "deep/new.key", "SECRET")
    rig.backend.policy_changed()
    running.type()
    assert running.finish().stdout == f"beside\n{world.project}/deep\n"
    assert (world.project / "deep/made").exists()


def test_a_folder_that_is_removed_and_made_again_is_the_new_one(rig, folder):
    script = f"d={folder}; cat $d/f; rm -r $d; ! test -e $d && mkdir $d; echo b >$d/g; ls $d"
    assert granting(rig, script, allow_write=[".", str(folder)]).finish().stdout == "text\ng\n"


def test_a_single_file_that_is_replaced_on_the_host_is_the_new_one(rig, world, folder):
    script = f"echo more >>{folder}/f; echo written; read _; cat {folder}/f"
    running = granting(rig, script, allow_write=[".", f"{folder}/f"])
    running.wait_for("written")
    os.replace(world.write(folder / "other", "new\n"), folder / "f")
    rig.backend.policy_changed()
    running.type()
    assert running.finish().stdout == "written\nnew\n"


def test_entering_a_folder_does_not_wait_for_a_held_listing(rig, folder):
    running = rig.start(f"ls {folder} & read _; cd {folder}; echo entered; wait")
    running.held()
    running.type()
    eventually(lambda: "entered" in running.output())
    rig.change(running, rig.policy(allow_read=[".", str(folder)]))
    assert running.finish().stdout == "entered\nf\nsub\n"


def test_extended_attributes_show_only_once_readable(rig, folder):
    os.setxattr(folder / "f", "user.note", b"private")
    show = python(f"import os; print(os.listxattr('{folder}/f'))")
    assert rig.run(show).stdout == "[]\n"
    assert rig.run(show, rig.policy(allow_read=[".", f"{folder}/f"])).stdout == "['user.note']\n"
