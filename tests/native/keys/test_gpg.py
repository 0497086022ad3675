"""Real gpg and git in the sandbox, with the user's real agent outside."""

import json

import pytest

from tests.support import keys
from tests.support.git import on_host

pytestmark = pytest.mark.native

COMMIT = "git commit -q --allow-empty -m Signed"


@pytest.fixture
def gpg_key(world):
    with keys.gnupg(world) as fingerprint:
        keys.git_signs_with(world)
        yield fingerprint


def test_a_signed_commit_and_tag_ask_once_and_no_private_key_is_reachable(world, gpg_key, asking):
    world.write(world.home / ".gnupg/gpg.conf", f"\ufeffdefault-key {gpg_key}\r\npassphrase dummy-phrase\n")
    done, prompts = asking(f"{COMMIT} && git tag -s -m One v1")
    assert (done.returncode, done.stderr) == (0, "")
    assert [prompt["target"] for prompt in prompts] == [f"gpg:{gpg_key}"]
    assert "GPG key Some One <one@example.com>" in prompts[0]["reason"]

    done, prompts = asking("git log -1 --format=%G? && git verify-tag v1")
    assert (done.returncode, done.stdout, prompts) == (0, "G\n", [])
    log = map(json.loads, world.sandgate("log", "--json").stdout.splitlines())
    assert [entry["target"] for entry in log if entry["reason"] == "Used to sign."] == [f"gpg:{gpg_key}"] * 2

    files = keys.gpg_key_files(world)
    secrets = [b"dummy-phrase", *(file.read_bytes()[-60:] for file in files)]
    assert keys.reachable(world, secrets, *files) == set()
    (world.home / ".gnupg/gpg.conf").unlink()
    on_host(world, "git verify-commit HEAD; git verify-tag v1")


def test_a_refusal_signs_nothing(world, gpg_key, asking):
    done, prompts = asking(COMMIT, "abort")
    assert done.returncode and len(prompts) == 1
    assert f"Refused the credential gpg:{gpg_key}" in done.stderr


def test_keys_cannot_be_managed_exported_or_used_to_decrypt(world, gpg_key):
    world.configure(allowedCredentials=["gpg:*"])
    on_host(world, f"echo dummy-plain | gpg -q -e -r {gpg_key} > sealed")
    before = [file.read_bytes() for file in keys.gpg_key_files(world)]
    attempts = f"""
        gpg --batch --export-secret-keys; gpg --batch -d sealed
        gpg --batch --yes --delete-secret-keys {gpg_key}; gpg --batch --passwd {gpg_key}
        gpg --batch --passphrase '' --quick-gen-key two@example.com future-default; false
    """
    done = world.shell(attempts)
    assert done.stdout == ""
    for verb in (
        "KEYWRAP_KEY",
        "PKDECRYPT" if "PKDECRYPT" in done.stderr else "SETKEY",
        "DELETE_KEY",
        "GENKEY",
    ):
        assert f"Refused {verb} at the user's GnuPG agent" in done.stderr
    assert [file.read_bytes() for file in keys.gpg_key_files(world)] == before


def test_the_copy_follows_the_users_keyring_and_never_changes_it(world, gpg_key):
    assert world.shell(f"gpg -q --export > key; gpg -q -k {gpg_key}").returncode == 0
    on_host(world, "gpg -q --batch --passphrase '' --quick-gen-key two@example.com ed25519")
    assert world.shell("gpg -k two@example.com").returncode == 0
    assert world.shell('rm -r "$GNUPGHOME"').returncode == 0
    assert world.shell("gpg -k two@example.com").returncode == 0


def test_a_denied_gnupg_folder_is_not_copied(world, gpg_key):
    world.configure(filesystem={"denyRead": ["~/.gnupg"]})
    assert world.shell('echo "$GNUPGHOME"; ls -A "$TMPDIR" | grep gnupg').stdout == "\n"


def test_a_key_that_stays_locked_says_so(world, gpg_key, asking):
    world.write(world.home / ".gnupg/gpg-agent.conf", "pinentry-program /bin/false\ns2k-count 65536\n")
    make = (
        "gpg -q --batch --pinentry-mode loopback --passphrase dummy --quick-gen-key two@example.com ed25519"
    )
    on_host(world, f"{make}; gpgconf --reload gpg-agent")
    done, _ = asking("echo | gpg -u two@example.com --batch --pinentry-mode loopback --passphrase dummy -ab")
    assert done.returncode and "the user can unlock it" in done.stderr


def test_landlock_signs_too(world, gpg_key, asking):
    world.configure(backend="landlock")
    done, prompts = asking(f"{COMMIT} && git verify-commit HEAD")
    assert (done.returncode, len(prompts)) == (0, 1), done.stderr


def test_the_users_own_pinentry_asks_for_the_passphrase(world, gpg_key, asking):
    locking = "gpg -q --batch --pinentry-mode loopback --passphrase dummy-phrase"
    on_host(world, f"{locking} --quick-gen-key locked@example.com future-default")
    said = world.root / "said"
    pinentry = world.write(
        world.home / "pinentry",
        f"""#!/bin/sh
        echo OK
        while read -r line; do
            echo "$line" >> {said}
            [ "$line" != GETPIN ] || echo D dummy-phrase
            echo OK
        done""",
    )
    pinentry.chmod(0o755)
    world.write(world.home / ".gnupg/gpg-agent.conf", f"pinentry-program {pinentry}\n")
    on_host(world, "gpgconf --kill all")
    done, prompts = asking("echo text | gpg -q -u locked@example.com --clearsign")
    assert ("BEGIN PGP SIGNATURE" in done.stdout, len(prompts)) == (True, 1), done.stderr
    assert "A command in Sandgate's sandbox signs with your GPG key locked@example.com" in said.read_text()
