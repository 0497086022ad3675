"""sandbox.json: its keys, and what is said about mistakes."""

import os

import pytest

from sandbox_core.config.jsonc.text import MAX_FILE_BYTES
from sandbox_core.config.schema.models import SandboxFile
from sandbox_core.errors import ConfigError


def test_every_key_is_described_for_the_forms():
    schema = SandboxFile.model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        for name, field in model.get("properties", {}).items():
            assert field.get("title") or "$ref" in field, name
            assert field["description"].endswith("."), name


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ({"filesystem": {"denywrite": []}}, "denyWrite"),
        ({"filesystem": {"deny_write": []}}, "denyWrite"),
        ({"filesystem": {"denyWirte": []}}, "denyWrite"),
        ({"filesystem": {"deniedRead": []}}, "denyRead"),
        ({"filesystem": {"denyReads": []}}, "denyRead"),
        ({"network": {"denyDomains": []}}, "deniedDomains"),
        ({"network": {"blockedHosts": []}}, "deniedDomains"),
        ({"fileSystem": {}}, "filesystem"),
        ({"enable": True}, "enabled"),
        ({"denyWrite": []}, "filesystem.denyWrite"),
        ({"filesystem": {"deniedDomains": []}}, "network.deniedDomains"),
        ({"tools": {"x": {"capabilites": []}}}, "capabilities"),
        ({"presets": {"gitconfig": False}}, "gitConfig"),
    ],
)
def test_a_near_miss_is_an_error(configs, settings, meant):
    configs.put("global", settings)
    with pytest.raises(ConfigError, match=f'id you mean "{meant}"') as raised:
        configs.policy()
    assert raised.value.line > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n  "level": "rw"}', '2:12: level must be "r", "w" or "yolo", not "rw".'),
        ('{"enabled": "perhaps"}', "1:13: enabled must be true or false"),
        ('{"filesystem": {"denyRead": [\n"a", 3]}}', "2:6: filesystem.denyRead[1] must be text"),
        ('{"filesystem": {"denyRead": [" "]}}', '1:30: filesystem.denyRead[0] (" ") is empty'),
        ('{"filesystem": {"denyRead": {}}}', "1:29: filesystem.denyRead must be a list"),
        ('{"filesystem": []}', "1:16: filesystem must be an object"),
        ('{"network": {"deniedDomains": ["a b"]}}', '1:32: network.deniedDomains[0] ("a b") is not a host'),
        ('{"tools": {"x": {}}}', "1:17: tools.x.capabilities is missing"),
        (
            '{"tools": {"x": {"capabilities": ["fs"]}}}',
            '1:35: tools.x.capabilities[0] must be "filesystem.read"',
        ),
        (
            '{"permissionPromptTimeoutSeconds": -1}',
            "1:36: permissionPromptTimeoutSeconds must be greater than",
        ),
        (
            '{"permissionPromptTimeoutSeconds": true}',
            "1:36: permissionPromptTimeoutSeconds (true) must be a number",
        ),
        ('{"approvedPrefixes": ["a \'b"]}', '1:23: approvedPrefixes[0] ("a \'b") has a quote'),
        (
            '{"container": {"image": "--privileged"}}',
            '1:25: container.image ("--privileged") must be an image',
        ),
        ('{"bySandbox": {"a": {}}}', "1:2: bySandbox belongs in a project's file"),
        ("[]", "1:1: The file must be an object"),
    ],
)
def test_a_bad_value_names_its_file_line_and_column(configs, text, message):
    path = configs.put("global", text)
    assert configs.store().problem.message.startswith(f"{path}:{message}")


def test_what_is_not_a_small_regular_file_is_refused(configs):
    path = configs.put("project", b" " * (MAX_FILE_BYTES + 1))
    assert "larger than the limit of 4 MiB" in configs.store().problem.message
    path.unlink()
    os.mkfifo(path)
    assert "not a regular file" in configs.store().problem.message
    path.unlink()
    path.symlink_to(path)
    assert "cannot be read" in configs.store().problem.message


@pytest.mark.parametrize(
    "entry", ["*.{pem,key}", "id_?sa", "*.[ch]", "!keep", ".env ", "$SECRETS/x", "~bob/x", "a\\b", "a, b"]
)
def test_a_deny_entry_that_may_not_do_what_was_meant_is_named(configs, entry):
    configs.put("global", {"filesystem": {"denyRead": [entry]}})
    (warning,) = configs.policy().warnings
    assert "denyRead entry" in warning


def test_ordinary_entries_raise_no_doubt(configs):
    entries = [
        "pages/[slug]/*.tsx",
        "$HOME/x",
        "${HOME}",
        "**/.env.*",
        "a\\*b",
        "routes/$id",
    ]
    configs.put("global", {"filesystem": {"denyRead": entries}})
    assert configs.policy().warnings == ()
