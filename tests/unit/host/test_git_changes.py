import pytest

from sandbox_core.host.git_changes import judge
from sandbox_core.policy.protected import protection_by_name
from tests.support.commands import bare_policy


def change(old, new):
    policy = bare_policy()
    return judge(policy, f"{policy.project}/.git/config", old.encode(), new.encode())


@pytest.mark.parametrize(
    ("address", "harmless"),
    [
        ("https://user:token@example.com:8443/a/b.git", True),
        ("ssh://git@example.com:22/~a/b", True),
        ("git@example.com:a/b.git", True),
        ("work:/srv/b.git", True),
        ("git://[::1]/b", True),
        ("../b", True),
        ("file:///srv/b.git", True),
        ("ext::sh -c x", False),
        ("fd::3", False),
        ("helper://example.com/b", False),
        ("--upload-pack=x", False),
        ("-oProxyCommand=x:b", False),
        ("ssh://-oProxyCommand=x/b", False),
        ("ssh://%2doProxyCommand=x/b", False),
        ("ssh://a$(x)@example.com/b", False),
        ("example.com:-x", False),
        ("https://example.com/a\\nhost=other", False),
        ("", False),
    ],
)
def test_addresses(address, harmless):
    for key in ('[remote "a"]url', '[branch "a"]remote', '[submodule "a"]url', "[remote]pushDefault"):
        assert change("", f'{key} = "{address}"').harmless is harmless


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("", '[submodule "a"]update = !x', "+submodule.a.update = !x"),
        ("", '[remote "a"]uploadPack = x', "+remote.a.uploadpack = x"),
        ("", '[remote "ext::x"]promisor', "+remote.ext::x.promisor = true"),
        ("", "[include]path = x", "+include.path = x"),
        ("", '[user "a"]name = x', "+user.a.name = x"),
        ("", '[CORE]\r\nPager = "a\\n+b"\r\n', "+core.pager = a‹LF›+b"),
        ("", "[credential]helper = !token=$(x)", "+credential.helper = !token=$(x)"),
        ("[core]pager = a", "[core]pager = b", "+core.pager = b\n-core.pager = a"),
        ("[a]b = 1\nb = 2", "[a]b = 2\nb = 1", " a.b = 2\n a.b = 1"),
        ("", "[user]name = a\n[broken", "+[user]name = a\n+[broken"),
    ],
)
def test_what_is_not_harmless_is_shown(old, new, detail):
    assert (change(old, new).harmless, change(old, new).detail) == (False, detail)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[core]pager = a", "\ufeff# note\r\n[Core]\r\n  PAGER = a\r\n[User]Name = b\r\n"),
        ('[branch "a"]editor-note = x', '[branch "b.c"]editor-note = x'),
        ('[branch "a"]editor-note = x\n[remote "a"]url = ext::x', ""),
    ],
)
def test_what_is_already_there_may_stay_move_with_its_branch_or_go_with_it(old, new):
    assert change(old, new).harmless


def test_the_summary_which_is_logged_holds_no_credential():
    summary = change(
        "", '[url "https://a:hunter2@example.com"]insteadOf = b\n[http]extraHeader = hunter2'
    ).summary
    assert summary == "This sets url.*.insteadof, http.extraheader."


@pytest.mark.parametrize("name", ["con\ufb01g", "hook\u017f/pre-commit", "CONFIG"])
def test_names_that_a_volume_folds_to_a_protected_one(name):
    assert protection_by_name(f"/project/.git/{name}")
