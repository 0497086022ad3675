"""What reaches a real gpg-agent."""

import contextlib
import sqlite3
import subprocess
import sys

import pytest

from sandbox_core.keys.gpg_home import SOCKET_VARIABLE, PublicHomes, is_shielded
from tests.support import keys
from tests.support.git import on_host
from tests.support.policies import make_policy
from tests.support.servers import read_until

DIGEST = "SETHASH 8 " + "AB" * 32


@pytest.fixture
def grips(world):
    """Of the key that signs, and of the one that decrypts."""
    with keys.gnupg(world):
        listing = on_host(world, "gpg -K --with-colons --with-keygrip").splitlines()
        yield [line.split(":")[9] for line in listing if line.startswith("grp")]


def say(client, *lines):
    """The first word of the last line of each reply."""
    ends = []
    for line in lines:
        client.sendall(f"{line}\n".encode())
        while (word := read_until(client, b"\n").split()[0].decode()) not in ("OK", "ERR"):
            pass
        ends.append(word)
    return ends


def greeted(attach):
    client, gatekeeper = attach(SOCKET_VARIABLE)
    assert read_until(client, b"\n").startswith(b"OK")
    return client, gatekeeper


def test_only_a_signing_key_signs_and_each_signature_is_recorded(grips, attach):
    client, gatekeeper = greeted(attach)
    assert say(client, "PKSIGN", f"SIGKEY {grips[1]}", DIGEST, "PKSIGN") == ["ERR", "OK", "OK", "ERR"]
    assert gatekeeper.asked == []
    assert say(client, f"SIGKEY {grips[0]}", DIGEST, "PKSIGN", "PKSIGN") == ["OK"] * 4
    assert len(gatekeeper.uses) == 2


def test_all_else_is_refused_unasked(grips, attach):
    client, gatekeeper = greeted(attach)
    verbs = """
        EXPORT_KEY IMPORT_KEY DELETE_KEY PASSWD GENKEY PKDECRYPT KEYWRAP_KEY KEYTOCARD PRESET_PASSPHRASE
        GET_PASSPHRASE CLEAR_PASSPHRASE GET_CONFIRMATION MARKTRUSTED KILLAGENT RELOADAGENT UPDATESTARTUPTTY
        GET_SECRET PUTVAL LEARN SCD pksign NEW_IN_A_LATER_RELEASE
    """
    lines = [f"{verb} {grips[0]}" for verb in verbs.split()]
    lines += ["GETINFO std_session_env", "GETINFO version\rKILLAGENT", "SETHASH --inquire"]
    assert set(say(client, *lines)) == {"ERR"}
    assert all(remark.startswith("Refused") for remark in gatekeeper.remarks)
    assert (len(gatekeeper.remarks), gatekeeper.asked) == (len(lines), [])
    client.sendall(b"NOP " + b"x" * 998)
    assert client.recv(1) == b""


def test_a_program_that_a_command_could_have_planted_is_not_run(world, grips, attach):
    world.write("bin/gpgconf", f"#!/bin/sh\n: > {world.outside}/ran\n").chmod(0o755)
    usual = world.env["PATH"]
    world.env["PATH"] = f"{world.project}/bin:{usual}"
    assert say(greeted(attach)[0], f"HAVEKEY {grips[0]}") == ["OK"]
    world.env["PATH"] = f"{world.project}/bin"
    client, gatekeeper = greeted(attach)
    assert say(client, f"HAVEKEY {grips[0]}") == ["ERR"]
    world.env["PATH"] = usual
    assert "GnuPG agent cannot be used: gpgconf is in no folder on PATH" in gatekeeper.remarks[0]
    assert not (world.outside / "ran").exists()


def test_a_home_that_commands_can_write_is_left_to_them(world):
    (world.project / "gnupg").mkdir()
    (world.project / "link").symlink_to(world.outside)
    policy = make_policy(world)
    for home in (world.project / "gnupg", world.project / "link", "gnupg"):
        assert not is_shielded(policy, str(home))
    assert is_shielded(policy, str(world.outside))


def test_keys_in_keyboxds_database_become_a_keyring(world, grips):
    exported = subprocess.check_output(["gpg", "--export"], env=world.env)
    home = world.write(world.outside / "common.conf", "use-keyboxd\n").parent
    (home / "public-keys.d").mkdir()
    with contextlib.closing(sqlite3.connect(home / "public-keys.d/pubring.db")) as database, database:
        database.execute("CREATE TABLE pubkey (type, keyblob)")
        database.executemany("INSERT INTO pubkey VALUES (?, ?)", [(1, exported), (2, b"X.509")])
    copy = PublicHomes().copy_of(str(home), make_policy(world))
    assert "one@example.com" in on_host(world, f"gpg --homedir {copy} -k")


def test_a_command_that_uses_no_key_loads_no_filter():
    script = "import sys, sandbox_core.daemon, sandbox_core.network.service; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cryptography", "sqlite3", "sandbox_core.keys.ssh_filter"} & set(loaded)
