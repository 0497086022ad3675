"""Files in the shapes that the five tools' users have, and as their editors save them."""

import codecs
import json
import unicodedata

import pytest

from sandbox_core.policy.types import Approval, Level, NetworkMode


def outcomes(configs, *requests, policy=None):
    policy = policy or configs.policy()
    return [configs.outcome(*request.split(" ", 1), policy) for request in requests]


def test_minimal(configs):
    lists = {"allowRead": [".", "~/notes"], "denyRead": [], "allowWrite": [".", "~/out"], "denyWrite": []}
    scalars = {"enabled": True, "sandboxUserShell": True, "allowSystemTemp": False}
    configs.put("global", {**scalars, "permissionPromptTimeoutSeconds": 600, "filesystem": lists})
    found = outcomes(configs, "read ~/notes/a", "write ~/notes/a", "read ~/out/a", "write .env")
    assert found == ["allow", "ask", "allow", "allow"]
    assert configs.policy().warnings == ()


def test_capabilities(configs):
    tools = {
        "delegate": {"capabilities": []},
        "lookup": {"capabilities": ["network.connect"]},
        "patcher": {"capabilities": ["filesystem.read", "filesystem.write"]},
    }
    network, filesystem = {"allowedDomains": ["api.example.com"]}, {"allowRead": ["./samples"]}
    configs.put(
        "extension",
        {"level": "r", "unknownTools": "deny", "network": network, "filesystem": filesystem, "tools": tools},
    )
    assert outcomes(configs, "tool delegate", "tool lookup", "tool patcher", "tool other") == [
        "allow",
        "allow",
        "deny",
        "deny",
    ]
    assert outcomes(configs, "read src/a", "write src/a", "connect api.example.com") == [
        "allow",
        "deny",
        "allow",
    ]


def test_permission(configs):
    settings = {
        "sandbox_mode": "workspace-write",
        "approval_policy": "untrusted",
        "approvals_reviewer": "auto_review",
        "auto_review_model": "acme/small",
        "auto_review_timeout_ms": 30000,
        "add_dir": ["../common"],
        "network_access": False,
        "allow_tmp_write": False,
        "status_line": False,
        "bubblewrap_command": "/opt/bwrap",
        "approved_prefixes": [{"rule": ["make", "check"], "scope": "project"}],
    }
    configs.put("global_permissions", settings)
    policy = configs.policy()
    assert (policy.level, policy.approval, policy.status_line) == (Level.WRITE, Approval.UNTRUSTED, False)
    assert (policy.review.automatic, policy.review.model, policy.review.timeout_seconds) == (
        True,
        "acme/small",
        30,
    )
    assert policy.backend.bubblewrap_command == "/opt/bwrap"
    assert outcomes(configs, "write a", "write ../common/a", "write /tmp/a", "connect example.com") == [
        "allow",
        "allow",
        "ask",
        "deny",
    ]
    assert outcomes(configs, "command make check", "command make", "escalate make check") == [
        "allow",
        "ask",
        "ask",
    ]
    assert "escalatedPrefixes" in policy.warnings[0]

    configs.put(
        "global_permissions", {"network_access": True, "allow_tmp_write": True, "auto_review_model": ""}
    )
    configs.put("project_permissions", {"sandbox_mode": "danger-full-access"})
    assert (configs.policy().level, configs.policy().network.mode) == (Level.WRITE, NetworkMode.OPEN)
    assert outcomes(configs, "write /tmp/a") == ["allow"]
    configs.put("project_permissions", {"sandboxMode": "read-only"})
    assert 'did you mean "sandbox_mode"' in configs.store().problem.message


def test_two_tools_files_that_disagree_are_reported(configs):
    configs.put("global_permissions", {"sandbox_mode": "read-only"})
    configs.put("global", {"level": "w"})
    policy = configs.policy()
    assert policy.level is Level.WRITE
    assert "permissions.json: its level is ignored" in policy.warnings[0]


def test_secret_folders_and_key_globs(configs):
    filesystem = {
        "denyRead": ["~/.ssh", "~/.config", "~/.gitconfig"],
        "allowWrite": [".", "/srv/scratch"],
        "denyWrite": [".env", ".env.*", "*.pem", "id_rsa*", "known_hosts"],
    }
    configs.put(
        "extension",
        {"network": {"allowedDomains": ["example.com", "*.example.com"]}, "filesystem": filesystem},
    )
    denied = ("read ~/.ssh/id", "read ~/.config/a", "write a/.env.local", "write a/b.pem", "write id_rsa.pub")
    assert set(outcomes(configs, *denied)) == {"deny"}
    assert set(outcomes(configs, "write /srv/scratch/a", "write env", "connect a.b.example.com")) == {"allow"}


def test_denying_all_homes_leaves_the_project_open(configs):
    filesystem = {
        "denyRead": [str(configs.world.root), "/Users"],
        "allowRead": [".", "~/.gitconfig", "/dev/null"],
        "allowWrite": [".", "/private/tmp", "/dev/null", "~/Library/Caches/tool"],
        "denyWrite": ["**/.env", ".pi/*", "~/.pi/agent/sandbox.json"],
    }
    configs.put(
        "global", {"network": {"allowNetwork": False, "allowUnixSockets": []}, "filesystem": filesystem}
    )
    found = outcomes(configs, "write a", "read ~/.gitconfig", "read ~/notes", "write .env", "write .pi/a")
    assert found == ["allow", "allow", "ask", "deny", "deny"]
    warning, lapse = configs.policy().warnings
    assert "ignored network.allowNetwork" in warning
    assert "network.allowNetwork is not in force" in lapse


@pytest.mark.parametrize(
    ("name", "text", "ignored"),
    [
        ("project", '{"otherShell": {"hostCommands": ["git" // mine\n]}}', "otherShell"),
        ("project", '{"enabled": true, "paths": [{"path": "/", "access": "read-write"}]}', "paths"),
        (
            "project",
            '{"$schema": "x", "bash": {"commandWhitelist": []}, "excludedCommands": []}',
            "bash, excludedCommands",
        ),
        (
            "project_permissions",
            '{"version": 1, "agents": {"*": {"bash": {"make": "allow"}}}}',
            "version, agents",
        ),
    ],
)
def test_another_extensions_keys_are_named_and_change_nothing(configs, name, text, ignored):
    path = configs.put(name, text)
    assert configs.policy().warnings == (f"{path}: ignored {ignored}, which Sandgate does not know.",)
    assert outcomes(configs, "write a", "write /srv/a") == ["allow", "ask"]


CLEAN = json.dumps(
    {
        "filesystem": {"allowRead": [".", "~/café"], "denyWrite": ["secrets"]},
        "network": {"deniedDomains": ["bad.example.com"]},
    },
    indent=2,
    ensure_ascii=False,
)
SAVED_AS = {
    "clean": CLEAN,
    "utf-8 with a mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": "// mine\r\n" + CLEAN.replace("\n", "\r\n"),
    "cr": "// mine\r" + CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace("  ", "\t"),
    "pasted spaces": CLEAN.replace("  ", "\u00a0"),
    "trailing commas": CLEAN.replace('"\n', '",\n'),
    "trailing slashes": CLEAN.replace("café", "café/").replace("secrets", "secrets/").replace('"."', '"./"'),
    "$HOME": CLEAN.replace("~", "$HOME"),
    "${HOME}": CLEAN.replace("~", "${HOME}"),
    "a string for a list": CLEAN.replace('[\n      "secrets"\n    ]', '"secrets"'),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "escaped accents": CLEAN.replace("é", "\\u00e9"),
    "a URL": CLEAN.replace("bad.example.com", "https://Bad.Example.com/"),
    "nulls": CLEAN.replace("{", '{"level": null,', 1),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_was_saved_it_means_the_same(configs, way):
    assert way == "clean" or SAVED_AS[way] != CLEAN
    configs.put("global", SAVED_AS[way])
    requests = (
        "read ~/café/a",
        "read ~/cafe\u0301/a",
        "read ~/b",
        "write x/secrets/a",
        "connect bad.example.com",
    )
    policy = configs.policy()
    assert outcomes(configs, *requests, policy=policy) == ["allow", "allow", "ask", "deny", "deny"]
    assert policy.warnings == ()


@pytest.mark.parametrize("content", [b"", b" \n", b"// nothing yet\n", codecs.BOM_UTF8])
def test_an_empty_file_sets_nothing(configs, content):
    for name in configs.paths:
        configs.put(name, content)
    assert outcomes(configs, "write a", "read ~/a") == ["allow", "ask"]


def test_a_url_with_a_path_says_that_it_stands_for_the_host(configs):
    configs.put("global", {"network": {"allowedDomains": ["https://example.com:8443/only/this"]}})
    assert outcomes(configs, "connect example.com:8443", "connect example.com:443") == ["allow", "ask"]
    assert 'stands for all of "example.com:8443"' in configs.policy().warnings[0]


def test_a_legacy_encoding_is_not_guessed(configs):
    configs.put("global", CLEAN.encode("cp1252"))
    assert ":5:13: This is not valid UTF-8" in configs.store().problem.message
