"""What is denied inside an allowed folder stays out of reach, with nothing left on the host."""

import os
import socket
import threading
from dataclasses import replace

import pytest

from sandbox_core.backends.bubblewrap import scan
from sandbox_core.backends.bubblewrap.gate.mirror import Mirror
from sandbox_core.errors import BackendError
from sandbox_core.policy.file_rules import Fence
from sandbox_core.policy.types import Entry, Level

pytestmark = pytest.mark.native
EVERY_MODE = ["", "fuse", "listener", "fuse,listener"]


def with_files(policy, **fields):
    return replace(policy, files=replace(policy.files, **fields))


@pytest.mark.parametrize("without", EVERY_MODE)
def test_denied_content_never_appears(make_rig, world, without):
    rig = make_rig(without)
    for name in (".env", "deep/er/.env", "vault/a", "keys/x.pem", "config/real"):
        world.write(name, "SECRET")
    world.write("vault/public/b", "public\n")
    (world.project / "alias").symlink_to(".env")
    before = sorted(world.project.rglob("*"))
    policy = rig.policy(
        deny_read=[".env", "./vault", "*.pem", "config/real"], allow_read=[".", "vault/public"]
    )
    script = """
        cat .env deep/er/.env vault/a keys/x.pem alias config/real; grep -r SECRET .
        cp .env $TMPDIR/copy; ln .env hard; mv .env moved; mv vault opened; rm -f keys/x.pem
        perl -e 'rename "config", "other"'; cat $TMPDIR/copy hard moved opened/a /proc/self/cwd/.env
        echo x > vault/new; echo x > .env; cat vault/public/b
    """
    result = rig.run(script, policy)
    assert (result.stdout, result.gatekeeper.asked) == ("public\n", [])
    assert rig.run("cat other/real moved hard opened/a", policy).stdout == ""
    assert (world.project / ".env").read_text() == "SECRET"
    assert [path for path in before if not os.path.lexists(path)] == []
    assert not (world.project / "vault" / "new").exists()


@pytest.mark.parametrize("without", EVERY_MODE)
def test_with_everything_allowed_sandgates_own_places_stay_closed(make_rig, world, without):
    rig = make_rig(without)
    config = world.configure()
    world.write(world.home / ".ssh" / "id", "SECRET")
    world.write(f"{world.locations.session_dir}/note", "SECRET")
    world.write(world.outside / "f", "open\n")
    policy = rig.policy(allow_read=["/"], allow_write=[world.root])
    policy = replace(policy, network=replace(policy.network, all_unix_sockets=True))
    places = world.locations
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{world.locations.socket}'); print('in')"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(world.locations.socket)
        listener.listen()
        script = f"""
            cat ~/.ssh/id {places.session_dir}/note {world.outside}/f; ls {places.runtime_root}
            python3 -c "{connect}"; echo changed > {config}; rm -f {config}
            perl -e 'rename "{config.parent}", "{config.parent}.old"'
            perl -e 'rename "{world.root}/run", "{world.root}/r"'
        """
        assert rig.run(script, policy).stdout == "open\n"
    assert config.read_text() == "{}"
    assert os.path.exists(world.locations.socket)


def test_a_secret_under_a_broad_allowance_is_held_until_it_is_named(rig, world):
    key = world.write(world.home / ".ssh" / "id", "key\n")
    passwords = world.write(world.home / ".pgpass", "password\n")
    running = rig.start(["cat", key, passwords], rig.policy(allow_read=["~"]))
    assert running.held().target == str(key)
    rig.change(running, rig.policy(allow_read=["~", key]))
    assert running.held().target == str(passwords)
    rig.change(running, rig.policy(allow_read=["~", key, passwords]))
    assert running.finish().stdout == "key\npassword\n"


def test_the_next_command_sees_the_disk_as_it_is_now(rig, world):
    policy = rig.policy(deny_read=["*.pem", "./later"])
    look = "find . -type f -exec cat {} +"
    world.write("a/plain", "plain")
    assert rig.run(look, policy).stdout == "plain"
    world.write("a/new/folder/x.pem", "SECRET")
    world.write("later", "SECRET")
    assert rig.run(look, policy).stdout == "plain"
    # The same name, and very likely the same inode, but the mount on it is gone.
    (world.project / "later").unlink()
    world.write("later", "SECRET")
    assert rig.run(look, policy).stdout == "plain"
    (world.project / "a").rename(world.project / "b")
    assert rig.run(look, policy).stdout == "plain"
    (world.project / "b/new/folder/x.pem").rename(world.project / "b/new/folder/x.txt")
    assert rig.run("cat b/new/folder/x.txt", policy).stdout == "SECRET"


def test_a_match_replaced_while_the_spare_is_built_stays_hidden(rig, world, monkeypatch):
    # Covers go on in batches, so the first is in place when the gate is asked for the last.
    first, *_, last = (world.write(f"{number:03}.key", "SECRET") for number in range(300))
    look_up, replaced = Mirror._look_up, threading.Event()

    def replace_first(mirror, call):
        if call.name() == last.name and not replaced.is_set():
            # It keeps its inode, as a new file on ext4 often does, so the plan stays the same.
            os.link(first, world.outside / "kept")
            first.unlink()
            os.link(world.outside / "kept", first)
            replaced.set()
        return look_up(mirror, call)

    monkeypatch.setattr(Mirror, "_look_up", replace_first)
    policy = rig.policy(deny_read=["*.key"])
    rig.backend.prepare(policy)
    assert replaced.wait(60)
    result = rig.run(["cat", first.name], policy)
    assert (result.stdout, result.stderr) == ("", "cat: 000.key: Permission denied\n")


@pytest.mark.parametrize("without", EVERY_MODE)
@pytest.mark.parametrize("rule", ["*.key", "./a.key"])
def test_a_match_stays_hidden_after_a_rename_took_its_cover_away(make_rig, world, without, rule):
    rig, key = make_rig(without), world.write("a.key", "SECRET")
    policy = rig.policy(deny_read=[rule])
    assert rig.run("cat a.key", policy).stdout == ""
    os.link(key, world.outside / "twin")
    key.rename(world.outside / "moved")
    (world.outside / "twin").rename(key)
    result = rig.run("cat a.key", policy)
    assert (result.stdout, result.stderr) == ("", "cat: a.key: Permission denied\n")


def test_a_match_that_the_host_makes_is_hidden_from_a_running_command(rig, world):
    world.write("replaced.pem", "old")
    policy = rig.policy(deny_read=["*.pem", "./plain"])
    script = "until test -e ready && ! cat new.pem && ! cat replaced.pem && ! cat plain; do sleep 0.02; done"
    running = rig.start(script, policy)
    world.write("new.pem")
    world.write("plain")
    world.write("saved").replace(world.project / "replaced.pem")
    world.write("ready")
    assert running.finish().status == 0


def test_a_symlink_with_a_denied_name_is_closed(rig, world):
    world.write("target", "content")
    (world.project / "link.pem").symlink_to("target")
    result = rig.run("cat link.pem", rig.policy(deny_read=["*.pem"]))
    assert (result.stdout, result.stderr) == ("", "cat: link.pem: Permission denied\n")


@pytest.mark.parametrize("without", ["", "fuse"])
def test_no_rule_is_dropped_among_thousands_of_matches(make_rig, world, without):
    rig = make_rig(without)
    for number in range(3100):
        world.write(f"d{number % 150}/{number}.key", "SECRET")
    world.write("d7/plain", "plain")
    result = rig.run("cat */* 2>/dev/null", rig.policy(deny_read=["*.key"]))
    assert result.stdout == "plain"


def test_too_many_matches_are_served_by_the_gate_or_refused_by_name(make_rig, world, monkeypatch):
    monkeypatch.setattr(scan, "MAX_MATCHES", 5)
    for number in range(10):
        world.write(f"d{number}/a.key", "SECRET")
    rig = make_rig()
    policy = rig.policy(deny_read=["*.key"])
    assert rig.run("echo plain > d1/b; cat d1/b d1/a.key; grep -r SECRET .", policy).stdout == "plain\n"
    with pytest.raises(BackendError, match=r"Cannot enforce \*\.key"):
        make_rig("fuse").run("true", policy)


def test_a_folder_that_cannot_be_searched_is_not_trusted(rig, world):
    world.write("locked/a.pem", "SECRET").parent.chmod(0o100)
    assert rig.run("cat locked/a.pem", rig.policy(deny_read=["*.pem"])).stdout == ""


class HidesLogs:
    telltales = ("/logs/",)

    def __init__(self, root):
        self.root = str(root)

    def match(self, path, folder):
        return Entry("logs/", "an ignore file") if "/logs/" in path + "/" * folder else None


def test_ignore_files_hide_as_deny_rules_do(rig, world):
    world.write("src/logs/a", "SECRET")
    world.write("logs", "a file\n")
    policy = with_files(rig.policy(), ignores=(HidesLogs(world.project),))
    assert rig.run("cat src/logs/a logs; ls src/logs", policy).stdout == "a file\n"


@pytest.mark.parametrize("without", ["", "fuse,listener"])
def test_a_fence_narrows_an_allowed_folder(make_rig, world, without):
    rig = make_rig(without)
    other = world.outside / "other"
    for name in ("docs/a", "src/b", "private/c"):
        world.write(other / name, name + "\n")
    lists = rig.policy(allow_read=[other / "docs"], allow_write=[other / "src"]).files
    fence = Fence(str(other), "test", readable=lists.allow_read, writable=lists.allow_write)
    policy = with_files(rig.policy(allow_write=[".", world.outside]), fences=(fence,))
    result = rig.run(f"cd {other}; echo x > docs/a; echo more >> src/b; cat docs/a src/b private/c", policy)
    assert result.stdout == "docs/a\nsrc/b\nmore\n"


@pytest.mark.parametrize("without", EVERY_MODE)
def test_no_write_succeeds_into_a_place_that_vanishes(make_rig, world, without):
    rig = make_rig(without)
    places = f"/ /dev /tmp /etc /usr ~ {world.outside} . $TMPDIR /dev/shm"
    script = f"for place in {places}; do echo x > $place/sandgate-test && echo $place; done"
    result = rig.run(script, rig.policy(level=Level.READ))
    assert result.stdout.split() == ["/tmp", world.locations.private_temp, "/dev/shm"]
