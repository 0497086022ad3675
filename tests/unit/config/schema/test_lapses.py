"""Rules that look right and do nothing."""

import pytest


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"permissions": {"denyRead": ["a"]}}, "permissions.denyRead"),
        ({"fs": {"deny_write": ["a"]}}, "fs.deny_write"),
        ({"files": {"denyRaed": "a"}}, "files.denyRaed"),
        ({"settings": {"filesystem": {"denyRead": ["a"]}}}, "settings.filesystem.denyRead"),
        ({"settings": {"network": {"mode": "off"}}}, "settings.network.mode"),
        ({"filesystem.denyread": ["a"]}, "filesystem.denyread"),
        ({"filesystem": {"exclude": ["a"]}}, "filesystem.exclude"),
        ({"paths": [{"path": "a", "access": "none"}]}, "paths[0].access"),
        ({"allowNetwork": False}, "allowNetwork"),
        ({"network.mode": "of"}, "network.mode"),
        ({"credentials": {"env": [{"name": "A", "mode": "deny"}]}}, "credentials.env[0].mode"),
    ],
)
def test_a_protection_under_an_unread_key_is_named(configs, settings, named):
    configs.put("project", settings)
    (lapse,) = configs.policy().lapses
    assert f": {named} is not " in lapse


def test_other_foreign_keys_are_only_warnings(configs):
    foreign = {"ignoreViolations": {"*": ["/usr"]}, "fs": {"denyRead": []}, "bash": {"make": "allow"}}
    configs.put("project", foreign)
    policy = configs.policy()
    assert (len(policy.warnings), policy.lapses) == (1, [])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("k.pem,secret", "commas"),
        ("k.pem;secret", "like a list"),
        ("*.pem *.key", "like a list"),
        ("[sS]ecret", "[ ]"),
        ("*.{pem,key}", "{ }"),
        ("%USERPROFILE%/x", "Windows variable"),
        ("C:\\secret", "Windows path"),
        ("C:/secret", "Windows path"),
        ("file:///x", "URL"),
        ("\u200bsecret", "‹U+200B›"),
        ("my\u00a0secret", "‹U+00A0›"),
        ("'secret'", "quotes"),
        ("～/x", "looks like"),
        ("^secret$", "regular expression"),
        ("/home/$USER/x", "literally"),
        ("Read(.env)", "another tool's"),
    ],
)
def test_a_deny_entry_that_matches_nothing_is_told_why(configs, entry, cause):
    configs.put("project", {"filesystem": {"denyRead": [entry]}})
    (lapse,) = configs.policy().lapses
    assert cause in lapse


def test_ordinary_entries_and_odd_names_that_exist_pass(configs):
    configs.put("app/[id].tsx", "")
    entries = [".env*", "~/Library/Application Support", "$HOME/.ssh", "**/*.pem", "app/[id].tsx", "café"]
    configs.put("project", {"filesystem": {"denyRead": entries, "ignoreFiles": ".hide"}})
    configs.put(
        ".hide", "# a, b\n*.py[cod]\n!keep\n/build/\n\\#x\n*~\n~$*\nIcon?\n*$py.class\n$RECYCLE.BIN/\n"
    )
    assert configs.policy().warnings == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"first\n" + "secret\n".encode("utf-16-le"), "NUL bytes"),
        (b"first\nsec\0ret\n", "NUL bytes"),
        ("a\n\ufeffsecret", "‹U+FEFF›"),
        ("*.{pem,key}", "braces"),
        ("  secret", "space"),
        ("./secret", "./"),
        ("~/secret", "own folder"),
        ("keys\\secret", "backslash"),
        ("secret # why", "comment"),
    ],
)
def test_an_ignore_line_that_matches_nothing_is_told_why(configs, content, cause):
    configs.put("project", {"filesystem": {"ignoreFiles": [".hide"]}})
    configs.put(".hide", content)
    assert cause in configs.policy().lapses[0]


def test_a_missing_ignore_file_is_named_until_it_is_there(configs):
    configs.put("project", {"filesystem": {"ignoreFiles": [".hide"]}})
    (lapse,) = configs.policy().lapses
    assert ".hide, which is not there" in lapse
    configs.put(".hide", "#")
    assert configs.policy().lapses == []
