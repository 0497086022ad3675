import tomllib

import pytest

from sandbox_core.host.settings_files import MAX_BYTES, is_safe_as_it_is, read_settings, settings_format

# Each file's name and text, and what must be left of it. Every credential has `dummy` in it.
FILES = [
    (
        ".npmrc",
        """; old: _authToken=dummy
registry = https://me:dummy@npm.example.com/ ; was dummy
@auth:registry=https://dummy@auth.example.com/
//npm.example.com/:_authToken=dummy
//npm.example.com/:_password="dummy"
//npm.example.com/:username=dummy
_auth dummy
key="-----BEGIN PRIVATE KEY-----
dummy
-----END PRIVATE KEY-----"
https-proxy=http://dummy.example.com:8080
save-exact=true
""",
        "registry = https://npm.example.com/\n@auth:registry=https://auth.example.com/\nsave-exact=true\n",
    ),
    (
        "pip.conf",
        """[global]
index-url = https://me:du/m@my-dummy@a.example.com:8443/simple?sig=dummy
extra-index-url =
    https://__token__:dummy@b.example.com/simple
    https://c.example.com:8443/@team/simple
timeout: 5
""",
        """[global]
index-url = https://a.example.com:8443/simple
extra-index-url =
    https://b.example.com/simple
    https://c.example.com:8443/@team/simple
timeout: 5
""",
    ),
    (
        ".yarnrc",
        'registry "https://npm.example.com"\n"//npm.example.com/:_authToken" "dummy"\n',
        'registry "https://npm.example.com"\n',
    ),
    (
        ".yarnrc.yml",
        """npmAuthToken: >-
  dummy
npmScopes:
  auth:
    npmRegistryServer: "https://npm.example.com" # dummy
    npmAuthIdent: 'me:dummy'
  other: {npmAuthToken: dummy, npmRegistryServer: "https://b.example.com"}
unsafeHttpWhitelist:
  - a.example.com
""",
        """npmScopes:
  auth:
    npmRegistryServer: "https://npm.example.com"
  other: { npmRegistryServer: "https://b.example.com"}
unsafeHttpWhitelist:
  - a.example.com
""",
    ),
    (
        "gradle.properties",
        """org.gradle.jvmargs=-Xmx1g -Dtrust.storePassword=dummy
repoPassword : dum\\
  my
signing.key dummy
gpr.user=dummy
maps=dummy0123456789abcdefghij
systemProp.https.proxyHost=dummy.example.com
org.gradle.caching=true
""",
        "org.gradle.jvmargs=-Xmx1g \norg.gradle.caching=true\n",
    ),
    (
        "env",
        "GOPROXY=https://me:dummy@a.example.com,https://me:dummy@b.example.com,direct\nGOFLAGS=-mod=mod\n",
        "GOPROXY=https://a.example.com,https://b.example.com,direct\nGOFLAGS=-mod=mod\n",
    ),
    (
        "settings.xml",
        """<?xml version="1.0" encoding="UTF-8"?><!-- dummy -->
<settings xmlns="http://example.com/settings"><servers><server><id>a</id><username>dummy</username>\
<password><![CDATA[dummy]]></password><configuration><httpHeaders><property><value>dummy</value></property>\
</httpHeaders></configuration></server></servers><proxies><proxy><host>dummy</host></proxy></proxies>\
<mirrors><mirror><url>https://me:dummy@a.example.com/</url></mirror></mirrors></settings>""",
        "<settings><servers><server><id>a</id><configuration /></server></servers>"
        "<mirrors><mirror><url>https://a.example.com/</url></mirror></mirrors></settings>\n",
    ),
]
SAVED = {
    "plain": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
}


def read(tmp_path, name, content, **options):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings(str(path), settings_format(str(path)), **options)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("name", "text", "left"), FILES, ids=[name for name, _, _ in FILES])
def test_the_settings_stay_and_the_credentials_go(tmp_path, name, text, left, saved):
    found = read(tmp_path, name, SAVED[saved](text))
    assert found.text == left
    assert found.withheld
    assert not is_safe_as_it_is(str(tmp_path / name), settings_format(str(tmp_path / name)))


@pytest.mark.parametrize("saved", SAVED)
def test_toml_keeps_its_structure(tmp_path, saved):
    text = """
        jobs = 2 # dummy
        [registries.auth]
        index = "sparse+https://me:dummy@a.example.com/"
        token = '''
        dummy'''
        [install]
        registry = { url = "https://b.example.com", password = "dummy" }
        [[index]]
        url = "https://c.example.com/é"
        default = true
        [credentials]
        mine = "dummy"
    """
    assert tomllib.loads(read(tmp_path, "config.toml", SAVED[saved](text)).text) == {
        "jobs": 2,
        "registries": {"auth": {"index": "sparse+https://a.example.com/"}},
        "install": {"registry": {"url": "https://b.example.com"}},
        "index": [{"url": "https://c.example.com/é", "default": True}],
    }


def test_a_setting_may_name_a_variable_that_commands_get(tmp_path):
    line = "//npm.example.com/:_authToken=${NPM_TOKEN}\n"
    assert read(tmp_path, ".npmrc", line, is_passed=lambda name: name == "NPM_TOKEN").text == line
    assert read(tmp_path, ".npmrc", line).text == ""


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("uv.toml", 'token = "dummy', "not valid TOML"),
        ("settings.xml", "<settings><password>dummy", "not valid XML"),
        (".npmrc", "_authToken=dummy".encode("utf-16"), "not UTF-8"),
        (".npmrc", "#" * (MAX_BYTES + 1), "larger than"),
        ("init.gradle", "def p = 'dummy'\ncredentials { password = p }", "script"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_not_understood_is_withheld_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        read(tmp_path, name, content)
    assert "dummy" not in str(raised.value)
