import subprocess

import pytest

from sandbox_core.network.environment import proxy_environment
from sandbox_core.network.java import java_environment


def environment(**env):
    return proxy_environment(env, 0, "secret", direct_loopback=True)


def test_a_tools_own_proxy_variable_is_replaced():
    made = environment(NPM_CONFIG_HTTPS_PROXY="http://proxy.example.com", npm_config_noproxy="example.com")
    assert made["NPM_CONFIG_HTTPS_PROXY"] == made["https_proxy"] == "http://sandgate:secret@127.0.0.1:0"
    assert made["npm_config_noproxy"] == made["NO_PROXY"]


@pytest.mark.parametrize(
    ("installed", "quieted"),
    [
        (["22.21.0"], True),
        (["22.21.0", "20.11.0"], True),
        (["22.21.0", "18.20.0"], False),
        (["18.20.0"], False),
    ],
)
def test_node_is_quieted_only_where_no_old_node_could_choke_on_the_option(world, installed, quieted):
    for version in installed:
        prefix = world.home / "versions" / f"v{version}"
        world.write(prefix / "bin/node").chmod(0o755)
        world.write(prefix / "include/node/node_version.h", f"#define NODE_MAJOR_VERSION {version[:2]}\n")
    made = environment(PATH=f"{world.home}/versions/v{installed[0]}/bin", NODE_OPTIONS="--trace-exit")
    assert made.get("NODE_OPTIONS") == ("--trace-exit --disable-warning=UNDICI-EHPA" if quieted else None)


@pytest.mark.parametrize("named_by", ["GIT_SSH_COMMAND", "GIT_SSH", "core.sshCommand"])
def test_git_keeps_the_users_own_ssh_command(world, named_by):
    record = world.root / "arguments"
    own = world.write("my ssh", f'#!/bin/sh\nprintf "%s\\n" "$@" > {record}\n')
    own.chmod(0o755)
    env, extra = dict(world.env), []
    if named_by == "GIT_SSH":
        env[named_by] = str(own)
    elif named_by == "GIT_SSH_COMMAND":
        env[named_by], extra = f"'{own}' -i 'a key'", ["-i", "a key"]
    else:
        world.write(world.home / ".gitconfig", f"[core]\nsshCommand = '{own}' -4\n")
        extra = ["-4"]
    env |= environment(**env)
    subprocess.run(
        ["git", "ls-remote", "ssh://localhost/a b"], env=env, cwd=world.project, capture_output=True
    )
    arguments = record.read_text().splitlines()
    assert arguments[: len(extra) + 2] == [*extra, "-o", "ProxyCommand=" + env["SANDGATE_SSH_PROXY"]]
    assert arguments[-1] == "git-upload-pack '/a b'"


def test_javas_own_options_stay_and_its_own_proxy_is_overridden():
    env = {"MAVEN_OPTS": "-Xmx1g", "_JAVA_OPTIONS": "-Dhttps.proxyHost=example.com", "JAVA_OPTS": "-Xss1m"}
    made = java_environment(env, 99, "secret", every_jvm=True)
    assert made["MAVEN_OPTS"].startswith("-Xmx1g -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=99")
    assert made["_JAVA_OPTIONS"] == f"{env['_JAVA_OPTIONS']} {made['JAVA_TOOL_OPTIONS']}"
    # A JVM prints the variables that it reads by itself.
    assert {name for name in made if "secret" in made[name]} == {"GRADLE_OPTS"}
    assert "JAVA_OPTS" not in made


def test_no_proxy_is_offered_for_ftp():
    assert not {"ftp_proxy", "FTP_PROXY"} & set(environment())
    assert environment(FTP_PROXY="http://me:secret@proxy.example.com")["FTP_PROXY"] == ""
