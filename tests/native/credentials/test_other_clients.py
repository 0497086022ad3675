"""Clients that find their authorities or their settings in ways of their own."""

import shutil

import pytest

from tests.support.answering import Answerer
from tests.support.forge import BASIC, TOKEN, allow_credentials, assert_absent
from tests.support.git import on_host
from tests.support.logins import API, asked, mask, store_git_login, write_netrc

pytestmark = pytest.mark.native

OTHER_TOKEN = "gho_DummyStoredLogin0123456789abcdefGHIJ"
HOSTS_FILE = f"""
example.com:
    git_protocol: https
    users:
        someone:
            oauth_token: {OTHER_TOKEN}
    user: someone
    oauth_token: {OTHER_TOKEN}
"""


@pytest.fixture
def large_file(world, forge):
    """Its content is kept on a second host, which must keep its own certificate."""
    store_git_login(world, forge)
    world.configure(network={"allowedDomains": ["example.com", "objects.example.com"]})
    world.write("large.bin", "large content")
    on_host(world, "git lfs install; git lfs track '*.bin'; git add .; git commit -qm Large")


def test_git_lfs_pushes_and_clones_under_the_users_own_authority(world, forge, large_file):
    with Answerer(world, allow_credentials) as user:
        pushed = world.shell("git push origin main")
        assert [action for action, _ in asked(user)] == ["credential", "push"], pushed.stderr
    assert list(forge.blobs.values()) == [b"large content"]
    world.sandgate("stop")
    shutil.rmtree(world.project / ".git/lfs")
    with Answerer(world, allow_credentials):
        cloned = world.shell(
            'git clone -q https://example.com/team/app.git "$TMPDIR/c"; cat "$TMPDIR"/c/*.bin'
        )
    assert cloned.stdout == "large content", cloned.stderr
    assert {headers["Authorization"] for _, path, headers in forge.seen if "/blob/" in path} == {None}


def test_git_lfs_alone_logs_in_and_keeps_the_systems_authorities(world, forge, large_file):
    del world.env["GIT_SSL_CAINFO"]
    with Answerer(world, allow_credentials) as user:
        result = world.shell("git lfs push origin main")
        assert asked(user) == [("credential", "git:example.com")]
    assert list(forge.blobs.values()) == [b"large content"], result.stderr
    assert_absent(result)


def test_wget_logs_in_from_netrc(world, forge):
    write_netrc(world, allowedCredentials=["netrc:api.example.com"])
    result = world.shell(f"wget -q {API}/thing")
    assert (result.returncode, forge.logins[-1]) == (0, BASIC), result.stderr


def test_gh_uses_a_mask_and_never_sees_its_stored_login(world, forge):
    mask(world, "api.example.com")
    world.write(world.home / ".config/gh/hosts.yml", HOSTS_FILE)
    world.write(world.home / ".config/gh/config.yml", 'version: "1"\naliases:\n    try: api $1\n')
    script = f"""
        GH_HOST=api.example.com GH_ENTERPRISE_TOKEN=$GH_TOKEN gh try {API}/echo
        cat ~/.config/gh/hosts.yml"""
    with Answerer(world, lambda _: "abort") as user:
        result = world.shell(script)
        assert asked(user) == []
    assert forge.logins == [f"token {TOKEN}"], result.stderr
    assert "git_protocol" in result.stdout and OTHER_TOKEN[4:] not in result.stdout
    assert_absent(result)


def test_gh_with_no_token_is_told_how_to_get_one(world, forge):
    world.write(world.home / ".config/gh/hosts.yml", HOSTS_FILE)
    world.write(world.home / ".config/gh/config.yml", 'version: "1"\n')
    result = world.shell("gh config get git_protocol; false")
    assert "export GH_TOKEN=$(gh auth token)" in result.stderr
    mask(world)
    assert "GH_TOKEN" not in world.shell("gh config get git_protocol; false").stderr
