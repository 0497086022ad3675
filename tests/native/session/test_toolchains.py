"""One answer for a toolchain, with the real npm and pip and a registry on loopback."""

import json
import sys

import pytest

from sandbox_core.host.stored_logins import npm_logins
from tests.support.answering import Answerer
from tests.support.registry import HOSTS, Registry
from tests.support.servers import Servers
from tests.support.world import REPOSITORY, TOOLS

pytestmark = pytest.mark.native

PIP = f"{sys.executable} -m pip install -q --target lib greeting"
NPM = "npm install --no-audit greeting"


@pytest.fixture
def registry(world):
    with Servers() as servers:
        made = Registry(servers)
        made.write_settings(world.home, "npm", "pip")
        world.write("package.json", "{}")
        node = [str((TOOLS / name).resolve().parents[1]) for name in ("node", "npm")]
        tools = [sys.prefix, sys.base_prefix, str(REPOSITORY), *node]
        world.configure(filesystem={"allowRead": [".", *tools]})
        world.env.update(made.proxy_env)
        yield made


def run(world, line, answer="session"):
    with Answerer(world, lambda _: answer) as user:
        return world.shell(line), user.take()


def opened(world, prompt):
    return {item["rule"].replace(str(world.home), "~") for item in prompt.get("opens", ())}


def test_npm_touches_its_cache_first_and_its_token_stays_outside(world, registry):
    with open(world.home / ".npmrc", "a") as settings:
        settings.write(f"//{HOSTS['npm']}/:_authToken=dummy\n")
    # The registry speaks plain HTTP, so the token is not offered, and the placeholder is left out too.
    result, (prompt,) = run(world, f"{NPM} && cat ~/.npmrc && stat -c %s ~/.npmrc")
    assert (prompt["toolchain"], opened(world, prompt)) == ("npm", {"~/.npm", HOSTS["npm"]})
    assert "~/.npm" in prompt["reason"] and HOSTS["npm"] in prompt["reason"]
    (login,) = npm_logins((world.home / ".npmrc").read_text())
    left = registry.settings("npm")[1] + login.stand_in
    assert "dummy" not in left
    assert result.stdout.endswith(f"{left}{len(left)}\n"), result.stderr
    assert {login for _, _, login in registry.requests} == {None}


def test_pip_touches_its_registry_first_and_a_further_host_asks(world, registry):
    result, (first, further) = run(world, PIP, "project")
    assert result.returncode == 0, result.stderr
    assert (first["toolchain"], opened(world, first)) == ("pip", {"~/.cache/pip", HOSTS["python"]})
    assert (further["rule"], further.get("toolchain")) == (HOSTS["files"], None)

    assert world.sandgate("revoke", "write", "~/.cache/pip", "--scope", "project").returncode == 0
    saved = json.loads((world.project / ".pi/sandbox.json").read_text())
    assert saved["network"]["allowedDomains"] == [HOSTS["python"], HOSTS["files"]]
    assert "cache" not in str(saved)


def test_a_registry_that_no_known_setting_names_is_found_by_where_the_tool_goes(world, registry):
    (world.home / ".npmrc").rename(world.project / "builtin")
    world.env["npm_config_globalconfig"] = str(world.project / "builtin")
    result, (prompt,) = run(world, NPM)
    assert (result.returncode, opened(world, prompt)) == (0, {"~/.npm", HOSTS["npm"]})
    # The look-up itself sent nothing.
    assert all("greeting" in path for _, path, _ in registry.requests)


def test_a_refusal_asks_once_and_opens_nothing(world, registry):
    result, prompts = run(world, f"{NPM} --fetch-retries 0", "abort")
    assert (result.returncode != 0, len(prompts), registry.requests) == (True, 1, [])


def test_another_rule_grants_only_itself(world, registry, connect):
    panel, agent = connect("panel"), connect("agent")
    agent.begin(f"{PIP} --retries 0")
    prompt = panel.prompt()
    exact = f"{HOSTS['python']}:80"
    assert "Only this rule" in panel.call("preview", prompt=prompt["id"], rule=exact)["message"]
    panel.call("answer", prompt=prompt["id"], answer="session", rule=exact)
    assert [rule["text"] for rule in panel.call("status")["rules"] if rule["scope"] == "session"] == [exact]
    assert panel.answer("abort")["toolchain"] is None


@pytest.mark.parametrize("line", ["cat ~/.cache/pip/http/entry", f"{sys.executable} -m pip cache info"])
def test_a_command_that_only_reads_a_cache_is_offered_no_write(world, registry, line):
    world.write(world.home / ".cache/pip/http/entry", "cached\n")
    result, prompts = run(world, line)
    assert result.returncode == 0, result.stderr
    assert [(prompt["action"], prompt["rule"]) for prompt in prompts] == [
        ("read", f"{world.home}/.cache/pip")
    ]


def test_another_program_in_the_command_is_not_the_toolchain(world, registry):
    _, (prompt,) = run(world, f"curl -s {registry.urls['npm']}/greeting || echo npm install")
    assert (prompt["rule"], prompt.get("toolchain")) == (HOSTS["npm"], None)


@pytest.mark.parametrize("moved", ["~", "~/.local/bin", "~/.cargo", "~/.ssh"])
def test_a_cache_that_was_moved_among_programs_or_secrets_is_not_offered(world, registry, moved):
    world.env["PIP_CACHE_DIR"] = moved.replace("~", str(world.home))
    _, prompts = run(world, f"{PIP} --retries 0 --no-cache-dir", "abort")
    assert opened(world, prompts[0]) == {HOSTS["python"]}


@pytest.mark.parametrize("readable", [".", "~"])
def test_linked_settings_apply_without_their_password_however_they_are_reached(world, readable):
    real = world.write(world.home / "dotfiles/pip", "[global]\nindex-url = https://me:dummy@example.com/\n")
    (world.home / ".pip").mkdir()
    (world.home / ".pip/pip.conf").symlink_to(real)
    world.configure(filesystem={"allowRead": [".", readable]})
    result = world.shell("cat ~/.pip/pip.conf ~/dotfiles/pip")
    assert (result.stdout, result.stderr) == ("[global]\nindex-url = https://example.com/\n" * 2, "")


@pytest.mark.parametrize("target", [".pgpass", ".ssh/id", ".m2/settings.xml", ".config/uv/uv.toml"])
def test_a_link_does_not_turn_a_secret_into_settings(world, target):
    secret = world.write(world.home / target, "<settings><password>dummy</password></settings>\n")
    (world.home / ".condarc").symlink_to(secret)
    assert "dummy" not in world.shell(f"cat ~/.condarc {secret}").stdout


def test_settings_that_are_linked_into_the_project_stay_as_they_are_there(world):
    text = "# mine\ncolor false\n"
    (world.home / ".yarnrc").symlink_to(world.write("yarnrc", text))
    assert world.shell("cat yarnrc ~/.yarnrc").stdout == text * 2


def test_a_rule_that_names_the_file_gives_all_of_it_and_a_deny_entry_none(world):
    world.write(world.home / ".npmrc", "_authToken=dummy\n")
    world.write(world.home / ".yarnrc", "color false\n")
    world.configure(filesystem={"allowRead": [".", "~/.npmrc"], "denyRead": ["~/.yarnrc"]})
    assert world.shell("cat ~/.npmrc ~/.yarnrc").stdout == "_authToken=dummy\n"


def test_a_password_that_is_added_during_the_session_stays_outside(world, connect):
    settings = world.write(world.home / ".config/go/env", "GOPROXY=https://example.com\n")
    agent = connect("agent")
    assert agent.run(f"cat {settings}")["stdout"] == "GOPROXY=https://example.com\n"
    settings.write_text("GOPROXY=https://me:dummy@example.com/b\n")
    assert agent.run(f"cat {settings}")["stdout"] == "GOPROXY=https://example.com/b\n"


@pytest.mark.parametrize(
    ("written", "rule"),
    [
        (".cargo/notes", ".cargo/notes"),
        (".cargo/bin/tool", ".cargo/bin/tool"),
        (".gradle/init.d/a.gradle", ".gradle/init.d/a.gradle"),
        (".m2/other/file", ".m2/other"),
        (".mine/state/file", ".mine/state"),
        (".mine/tools/new", ".mine/tools/new"),
        (".other/state/file", ".other"),
    ],
)
def test_no_prompt_proposes_a_folder_of_programs(world, written, rule):
    world.env["PATH"] += f":{world.home}/.mine/tools"
    (world.home / written).parent.mkdir(parents=True)
    _, (prompt,) = run(world, f"touch ~/{written}", "abort")
    assert prompt["rule"] == f"{world.home}/{rule}"
