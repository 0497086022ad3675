import codecs
import errno
import os

import pytest

from sandbox_core.errors import ConfigError, SaveError, UsageError
from sandbox_core.policy.types import Action, Grant, Scope

READ = Grant(Action.READ, "/srv/a")
HAND_WRITTEN = """\
// mine
{
    "other": {"keep": [1, 2]}, /* theirs */
    "filesystem": {
        "allowRead": [
            ".", // the project
        ],
    },
}
"""


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


@pytest.mark.parametrize("scope", [Scope.PROJECT, Scope.GLOBAL])
@pytest.mark.parametrize("action", [Action.READ, Action.WRITE])
def test_the_first_grant_keeps_the_project(configs, scope, action):
    configs.editor.grant(Grant(action, "/srv/a"), scope)
    assert configs.editor.read(scope) == {"filesystem": {f"allow{action.title()}": [".", "/srv/a"]}}
    policy = configs.policy()
    assert configs.outcome(action, "/srv/a/x", policy) == configs.outcome("write", "x", policy) == "allow"
    assert policy.warnings == ()


def test_a_grant_does_not_bring_back_a_project_that_the_user_closed(configs):
    configs.put("extension", {"filesystem": {"allowWrite": []}})
    configs.editor.grant(Grant(Action.WRITE, "/srv/a"), Scope.PROJECT)
    configs.editor.grant(Grant(Action.WRITE, "/srv/b"), Scope.GLOBAL)
    assert configs.outcome("write", "x") == "ask"


@pytest.mark.parametrize(
    ("grant", "respelled", "saved"),
    [
        (Grant(Action.WRITE, "~/a"), "$HOME/a/", {"filesystem": {"allowWrite": [".", "~/a"]}}),
        (
            Grant(Action.CONNECT, "example.com"),
            "Example.COM.",
            {"network": {"allowedDomains": ["example.com"]}},
        ),
        (Grant(Action.CONNECT, "/srv/s"), "/srv//s", {"network": {"allowUnixSockets": ["/srv/s"]}}),
        (Grant(Action.TOOL, "search"), "search", {"allowedTools": ["search"]}),
        (Grant(Action.COMMAND, "make all"), "make  'all'", {"approvedPrefixes": ["make all"]}),
        (Grant(Action.COMMAND, "make", True), "make", {"escalatedPrefixes": ["make"]}),
    ],
)
def test_each_kind_of_grant_is_saved_once_and_revoked_in_any_spelling(configs, grant, respelled, saved):
    same = Grant(grant.action, respelled, grant.escalated)
    configs.editor.grant(grant, Scope.PROJECT)
    configs.editor.grant(same, Scope.PROJECT)
    assert configs.editor.read(Scope.PROJECT) == saved
    assert configs.waiting() == []
    assert not configs.editor.revoke(same, Scope.GLOBAL)
    assert not configs.paths["global"].exists()
    assert configs.editor.revoke(same, Scope.PROJECT)
    assert not configs.editor.revoke(same, Scope.PROJECT)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
def test_a_save_keeps_comments_layout_encoding_and_mode(configs, mark, encoding):
    def stored(text):
        return mark + text.replace("\n", "\r\n").encode(encoding)

    path = configs.put("project", stored(HAND_WRITTEN))
    path.chmod(0o640)
    configs.editor.grant(READ, Scope.PROJECT)
    assert path.read_bytes() == stored(HAND_WRITTEN.replace("project\n", 'project\n            "/srv/a",\n'))
    assert path.stat().st_mode & 0o777 == 0o640
    configs.editor.revoke(READ, Scope.PROJECT)
    assert path.read_bytes() == stored(HAND_WRITTEN)


def test_a_list_written_as_one_string_can_grow_and_shrink(configs):
    configs.put("global", {"allowedTools": "a", "passEnv": "A", "network": None})
    configs.editor.add(Scope.GLOBAL, "allowedTools", "b")
    configs.editor.remove(Scope.GLOBAL, "passEnv", "A")
    configs.editor.set(Scope.GLOBAL, "network.mode", "off")
    assert configs.editor.read(Scope.GLOBAL) == {
        "allowedTools": ["a", "b"],
        "passEnv": [],
        "network": {"mode": "off"},
    }


def link_into_dotfiles(configs):
    target = configs.put(configs.world.home / "dotfiles/sandbox.json", HAND_WRITTEN)
    configs.paths["global"].parent.mkdir(parents=True)
    configs.paths["global"].symlink_to(target)
    return target


def test_a_symlinked_config_stays_a_symlink_and_nothing_is_left_behind(configs):
    target = link_into_dotfiles(configs)
    configs.editor.grant(READ, Scope.GLOBAL)
    assert configs.paths["global"].is_symlink()
    assert '"/srv/a"' in target.read_text()
    left = [name for name in files_in(configs.world.home) if not name.startswith(".local/state/sandgate/")]
    assert left == [".pi/agent/sandbox.json", "dotfiles/sandbox.json"]


def test_a_read_only_target_is_a_clear_error_that_offers_a_session_grant(configs):
    target = link_into_dotfiles(configs)
    target.chmod(0o444)
    with pytest.raises(SaveError, match=rf"a link to {target}\): it is read-only.*for this session"):
        configs.editor.grant(READ, Scope.GLOBAL)
    assert target.read_text() == HAND_WRITTEN


@pytest.mark.parametrize("nameless", [True, False])
def test_a_full_disk_changes_nothing(configs, monkeypatch, nameless):
    path = configs.put("project", HAND_WRITTEN)
    write = os.write

    def fill_up(descriptor, data):
        if b"// mine" in data:
            write(descriptor, data[:9])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        if not nameless:
            patch.delattr(os, "O_TMPFILE", raising=False)
        with pytest.raises(SaveError, match=r"No space left on device\. Free some"):
            configs.editor.grant(READ, Scope.PROJECT)
    assert path.read_text() == HAND_WRITTEN
    assert files_in(configs.world.project) == [".pi/sandbox.json"]
    configs.put("project", {"filesystem": {"allowRead": [READ.rule]}})
    assert len(configs.waiting()) == 1


@pytest.mark.parametrize("text", ['{"level": ', '{"level": "rw"}', '{"filesystem": {"denywrite": []}}', "[]"])
def test_a_broken_file_is_never_overwritten(configs, text):
    path = configs.put("project", text)
    with pytest.raises(ConfigError):
        configs.editor.grant(READ, Scope.PROJECT)
    assert path.read_text() == text


def test_a_change_that_would_break_the_file_is_refused(configs):
    with pytest.raises(ConfigError, match="level must be"):
        configs.editor.set(Scope.PROJECT, "level", "rw")
    with pytest.raises(ConfigError, match="needs a value"):
        configs.editor.write_raw(Scope.PROJECT, '{"level":', None)
    for grant in (Grant(Action.READ, "/srv/\udcff"), Grant(Action.TOOL, " "), Grant(Action.COMMAND, "a 'b")):
        with pytest.raises(UsageError):
            configs.editor.grant(grant, Scope.PROJECT)
    assert list(configs.world.project.iterdir()) == []


def test_a_raw_save_does_not_overwrite_an_edit_that_it_has_not_seen(configs):
    path = configs.put("project", HAND_WRITTEN)
    with pytest.raises(SaveError, match="changed by something else"):
        configs.editor.write_raw(Scope.PROJECT, "{}", None)
    assert path.read_text() == HAND_WRITTEN


def test_a_cloned_link_cannot_send_a_project_grant_to_another_file(configs):
    link = configs.paths["project"]
    link.parent.mkdir()
    for target, message in (
        (configs.put("global", {}), "global config"),
        (configs.world.home / "new", "missing"),
    ):
        link.symlink_to(target)
        with pytest.raises(SaveError, match=message):
            configs.editor.grant(READ, Scope.PROJECT)
        link.unlink()
