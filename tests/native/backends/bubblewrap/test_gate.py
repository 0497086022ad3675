"""Reads outside the policy wait at the gate, and go on in the same process."""

import os
import shutil
import signal

import pytest

from sandbox_core.policy.types import Approval, Quiet
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def opened(rig, world):
    """By a glob, which is never bound natively, so the gate goes on serving."""
    return rig.policy(allow_read=[".", f"{world.outside}*"])


def test_each_kind_of_read_is_held_and_goes_on(rig, world, opened):
    out = world.outside
    world.write(out / "f", "content\n")
    shutil.copy("/bin/echo", out / "echo")
    shutil.copy("/bin/sh", out / "sh")
    world.write("script", f"#!{out}/sh\necho interpreted\n").chmod(0o755)
    (world.project / "link").symlink_to(out / "f")
    cases = {
        f"cat {out}/f": (out / "f", "content\n"),
        f"cd {out} && cat ./f": (out / "f", "content\n"),
        "cat link": (out / "f", "content\n"),
        f"cp {out}/f copy && cat copy": (out / "f", "content\n"),
        f"ls {out}": (out, "echo\nf\nsh\n"),
        f"{out}/echo ran": (out / "echo", "ran\n"),
        "./script": (out / "sh", "interpreted\n"),
        f"cat {out}/f 2>/dev/null || true": (out / "f", "content\n"),
    }
    for script, (target, output) in cases.items():
        running = rig.start(f"echo once >> log; {script}")
        assert running.held().target == str(target)
        assert not running.process.exited.done()
        rig.change(running, opened)
        result = running.finish()
        assert (result.status, result.stdout, result.stderr) == (0, output, ""), script
    assert (world.project / "log").read_text() == "once\n" * len(cases)


def test_a_refused_read_is_permission_denied(rig, world):
    result = rig.run(f"cat {world.write(world.outside / 'f', 'content')}; ls {world.outside}")
    assert (result.stdout, result.stderr.count("Permission denied")) == ("", 2)


def test_stat_and_missing_paths_never_ask(rig, world):
    file = world.write(world.outside / "f", "12345")
    result = rig.run(f"stat -c %s {file}; test -r {file} && echo readable; cat {world.outside}/missing")
    assert result.stdout == "5\nreadable\n"
    assert "No such file" in result.stderr
    assert result.gatekeeper.asked == []


def test_under_never_an_unlisted_path_is_refused_but_not_concealed(rig, world):
    file = world.write(world.outside / "f", "12345")
    result = rig.run(f"stat -c %s {file}; cat {file}", rig.policy(approval=Approval.NEVER))
    assert (result.stdout, result.gatekeeper.asked) == ("5\n", [])
    assert "Permission denied" in result.stderr


def test_a_denied_path_gives_away_not_even_its_existence(rig, world):
    world.write(world.outside / "vault" / "there", "content")
    world.write(world.outside / "vault" / "public" / "a", "public\n")
    vault = world.outside / "vault"
    policy = rig.policy(deny_read=[vault], allow_read=[".", vault / "public" / "a"])
    result = rig.run(f"stat {vault}/there {vault}/missing; ls {vault}; cat {vault}/public/a", policy)
    assert (result.stdout, result.stderr.count("Permission denied")) == ("public\n", 3)
    assert result.gatekeeper.asked == []


def test_probed_files_look_absent_and_parents_list_only_what_is_allowed(rig, world):
    world.write(world.home / ".bash_history", "token")
    world.write(world.home / "diary", "private")
    world.write(world.project.parent / "pyproject.toml")
    world.write(world.project.parent / "other" / "file")
    result = rig.run("test -e ~/.bash_history || echo absent; cat ../pyproject.toml; ls -A ~; ls -A ..")
    assert result.stdout == "absent\nwork\nproject\n"
    assert "No such file" in result.stderr
    assert result.gatekeeper.asked == []
    assert {Quiet.ABSENT, Quiet.FILTERED} <= {decision.quiet for _, decision in result.gatekeeper.checked}


def test_bytes_names_and_large_listings_pass_unchanged(rig, world, opened):
    data = os.urandom(3 * 1024 * 1024 + 17)
    odd = os.fsdecode(b"odd \xff\n[name]")
    (world.outside / odd).write_bytes(data)
    for number in range(700):
        (world.outside / f"file-with-a-long-name-{number}").touch()
    program = (
        "import mmap, os, sys; file = open(sys.argv[1], 'rb'); open('copy', 'wb').write(file.read());"
        "print(len(os.listdir(os.path.dirname(sys.argv[1]))), os.fstat(file.fileno()).st_ino % 2**32,"
        " mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[-1])"
    )
    running = rig.start(["python3", "-c", program, world.outside / odd])
    running.held()
    rig.change(running, opened)
    assert running.finish().stdout == f"701 {(world.outside / odd).stat().st_ino % 2**32} {data[-1]}\n"
    assert (world.project / "copy").read_bytes() == data


def test_fifty_holders_do_not_stop_other_reads_and_one_grant_frees_them(rig, world, opened):
    world.write(world.outside / "f", "x")
    script = (
        f"for i in $(seq 50); do cat {world.outside}/f & done; read go; stat -c %s. {world.outside}/f; wait"
    )
    running = rig.start(script)
    eventually(lambda: len(running.gatekeeper.waiting) == 50)
    running.type()
    running.wait_for("1.")
    rig.change(running, opened)
    assert running.finish().stdout.count("x") == 50


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1])
def test_a_held_process_can_be_ended_and_its_prompt_goes(rig, world, number):
    running = rig.start(["cat", world.write(world.outside / "f")])
    running.held()
    running.process.signal(number)
    assert running.finish().status == -number
    assert running.gatekeeper.waiting[0][1].cancelled()


def test_a_handled_signal_does_not_fail_a_held_read_nor_mask_a_later_kill(rig, world, opened):
    file = world.write(world.outside / "f", "content\n")
    # State D follows the kernel's report of the signal to the gate, which takes its messages in order.
    script = f"""trap : WINCH
        (until grep -zq 'State:.D.*ShdPnd:.0*8000000' /proc/$$/status; do sleep 0.02; done
        test -e {world.outside}/missing; echo passed the gate >&2) &
        read line < {file}; echo $line"""
    granted, killed = rig.start(script), rig.start(script)
    for running in (granted, killed):
        running.held()
        running.process.signal(signal.SIGWINCH)
        eventually(lambda r=running: "passed the gate" in r.output(1))
    assert not granted.gatekeeper.waiting[0][1].cancelled()
    rig.change(granted, opened)
    killed.process.signal(signal.SIGKILL)
    assert (granted.finish().stdout, killed.finish().status) == ("content\n", -signal.SIGKILL)


def test_two_commands_keep_their_own_policies(rig, world, opened):
    file = world.write(world.outside / "f", "content")
    one, other = rig.start(["cat", file]), rig.start(["cat", file])
    one.held(), other.held()
    rig.change(one, opened)
    assert one.finish().stdout == "content"
    other.gatekeeper.abort()
    assert other.finish().stdout == ""
    # Both sandboxes are now spares, and one has the file in its page cache.
    again = [rig.start(f"read go; cat {file}", abort_all=True) for _ in range(2)]
    assert [running.finish().stdout for running in again] == ["", ""]


@pytest.mark.parametrize("wildcard", ["*", ""], ids=["served", "bound"])
def test_granted_writes_show_at_once(rig, world, wildcard):
    running = rig.start(
        f"cd {world.outside}; mkdir -p a/b; echo one > a/b/f; sed -i s/one/two/ a/b/f; cat a/b/f; mv a c;"
        "cat c/b/f; test -e a || echo moved; rm -r c; echo file > c; cat c; rm c; mkdir d; echo x > d/f;"
        "mv d e; ln -s e d; cat d/f; echo longer >> e/f; cat d/f; ls"
    )
    running.held()
    rig.change(running, rig.policy(allow_write=[".", f"{world.outside}{wildcard}"]))
    result = running.finish()
    assert (result.stdout.replace("\n", " "), result.stderr) == ("two two moved file x x longer d e ", "")


def test_a_bound_folder_can_be_removed_and_made_again(rig, world):
    cache = world.write(world.outside / "cache" / "old").parent
    policy = rig.policy(allow_write=[".", cache])
    result = rig.run(
        f"rm -r {cache}; mkdir {cache} && echo new > {cache}/f; ls {cache}; cat {cache}/f", policy
    )
    assert (result.stdout, result.stderr) == ("f\nnew\n", "")
    assert rig.run(["cat", cache / "f"], policy).stdout == "new\n"


def test_an_allow_glob_opens_only_what_it_matches(rig, world):
    world.write(world.outside / "a.txt", "text\n")
    world.write(world.outside / "b.key", "key\n")
    policy = rig.policy(allow_read=[".", f"{world.outside}/*.txt"])
    result = rig.run(f"cat {world.outside}/a.txt {world.outside}/b.key", policy)
    assert result.stdout == "text\n"
    assert [request.target for request in result.gatekeeper.asked] == [f"{world.outside}/b.key"]


def test_the_file_served_is_the_file_that_was_asked_about(rig, world):
    asked = world.write(world.outside / "folder" / "f", "asked")
    world.write(world.home / "private" / "f", "private")
    granting = rig.policy(allow_read=[".", asked])
    running = rig.start(["cat", asked])
    running.held()
    shutil.rmtree(asked.parent)
    asked.parent.symlink_to(world.home / "private")
    running.gatekeeper.abort_all = True
    running.gatekeeper.grant(granting)
    assert running.finish().stdout == ""


def test_the_gate_keeps_to_file_modes_even_for_root_and_does_not_ask_in_vain(rig, world):
    file = world.write(world.outside / "f", "content")
    file.chmod(0)
    for policy in (rig.policy(), rig.policy(allow_read=[".", file])):
        result = rig.run(["cat", file], policy)
        assert ("Permission denied" in result.stderr, result.gatekeeper.asked) == (True, [])
