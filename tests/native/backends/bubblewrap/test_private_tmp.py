"""The session's own /tmp and /var/tmp, and what stays the host's in them."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.native


@pytest.fixture
def hosts():
    """A folder directly in the host's /tmp, with a file in it."""
    folder = Path(tempfile.mkdtemp(prefix="hosts-", dir="/tmp"))
    (folder / "note").write_text("the host's\n")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.parametrize("root", ["/tmp", "/var/tmp"])
def test_it_is_writable_shared_by_commands_and_unseen_by_the_host(user, hosts, root):
    name = f"{root}/{hosts.name}-new"
    user.runs_quietly(f"mkdir {name}; echo one >{name}/a; ln -s {name}/a {name}/b; echo two >>{name}/b")
    assert user.runs_quietly(f"cd {name}; mv a c; cat c; stat -c %a {root}") == "one\ntwo\n1777\n"
    assert not os.path.lexists(name)


def test_programs_that_ignore_tmpdir_work(user):
    script = (
        "import ctypes, socket; assert ctypes.CDLL(None).tmpfile()\n"
        "s = socket.socket(socket.AF_UNIX); s.bind('/tmp/s'); s.listen()\n"
        "socket.socket(socket.AF_UNIX).connect('/tmp/s')"
    )
    user.runs_quietly(f'python3 -c "{script}"; echo x >/tmp/f; mv /tmp/f .; mv f /var/tmp; du -s /tmp/s')


def test_a_name_of_the_hosts_is_another_file(user, hosts):
    done = user.run(f"cat {hosts}/note")
    assert (done.returncode, done.stdout, user.asked) == (1, "", [])
    assert f"the host's {hosts}" in done.stderr
    user.runs_quietly(f"mkdir {hosts}; echo mine >{hosts}/note")
    assert (hosts / "note").read_text() == "the host's\n"


def test_a_server_in_the_hosts_tmp_asks(user, hosts):
    with socket.create_server(f"{hosts}/s", family=socket.AF_UNIX):
        line = f"python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{hosts}/s')\""
        assert [user.run(line, answer).returncode for answer in ("abort", "session")] == [1, 0]
    assert user.asked == [("connect", f"{hosts}/s")]


def test_a_link_out_of_it_is_judged_where_it_leads(user, world):
    target = world.write(world.outside / "note", "kept")
    assert user.run(f"ln -s {target} /tmp/link; echo x >/tmp/link").returncode == 1
    assert (user.asked, target.read_text()) == ([("write", str(target))], "kept")


def test_a_granted_path_is_the_hosts_and_asks_again_once_revoked(user, world, hosts):
    user.runs_quietly(f"mkdir {hosts}; echo mine >{hosts}/note")
    world.sandgate("allow", "write", str(hosts), "--scope", "session")
    shown = user.runs_quietly(f"cat {hosts}/note {hosts}.private/note; echo x >{hosts}/new")
    assert (shown, (hosts / "new").exists()) == ("the host's\nmine\n", True)
    world.sandgate("revoke", "write", str(hosts), "--scope", "session")
    assert user.run(f"cat {hosts}/note").returncode == 1
    assert user.asked == [("read", f"{hosts}/note")]


def test_a_granted_name_can_be_made_and_removed(rig, hosts):
    shutil.rmtree(hosts)
    policy = rig.policy(allow_write=[".", str(hosts), f"{hosts}.log"])
    done = rig.run(
        f"mkdir {hosts} && echo a >{hosts}/f && echo b >{hosts}.log && cat {hosts}/f {hosts}.log "
        f"&& rm {hosts}.log && ! test -e {hosts}.log",
        policy,
    )
    assert (done.status, done.stdout, (hosts / "f").read_text()) == (0, "a\nb\n", "a\n")


def test_a_grant_reaches_a_running_command(rig, hosts):
    running = rig.start(f"echo ready; read _; cat {hosts}/note")
    running.wait_for("ready")
    rig.change(running, rig.policy(allow_read=[".", str(hosts)]))
    running.type()
    assert running.finish().stdout == "ready\nthe host's\n"


def test_allow_system_temp_gives_the_hosts(user, world, hosts):
    world.configure(allowSystemTemp=True)
    assert user.runs_quietly(f"cat {hosts}/note; echo x >{hosts}/new") == "the host's\n"
    assert (hosts / "new").exists()


def test_a_stand_in_swapped_for_a_link_is_not_followed(user, world):
    world.write(world.outside / "secret", "key")
    user.run(f'rm -rf "$TMPDIR-var-tmp" && ln -s {world.outside} "$TMPDIR-var-tmp"')
    assert user.runs_quietly("ls /var/tmp") == ""


def test_it_ends_with_the_session(user, world):
    user.runs_quietly("echo x >/tmp/a")
    user.close()
    world.sandgate("stop")
    assert world.sandgate("run", "--", "test", "-e", "/tmp/a").returncode == 1
