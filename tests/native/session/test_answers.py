"""Once, Never and a refusal with a message, on the real sandbox."""

import http.server
import json
import threading

import pytest

from sandbox_core.errors import SandgateError
from tests.support.panel import stored
from tests.support.sessions import talkers
from tests.support.world import eventually

pytestmark = pytest.mark.native


@pytest.fixture
def connect(world):
    with talkers(world) as connect:
        yield connect


@pytest.fixture
def panel(connect):
    return connect("panel")


@pytest.fixture
def agent(connect, panel):
    return connect("agent")


@pytest.fixture
def file(world):
    return world.write(world.outside / "data" / "a.txt", "text\n")


@pytest.fixture
def url():
    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"one ")
            self.server.go_on.wait(20)
            self.wfile.write(b"two ")

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        server.go_on = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", server.go_on
        server.shutdown()


def test_once_lasts_for_that_command_and_that_file(world, panel, agent, file):
    other = world.write(file.with_name("b.txt"), "other\n")
    command = agent.begin(f"cat {file} {file}; cat {other}")
    panel.answer("once")
    assert panel.answer("abort")["target"] == str(other)
    assert agent.result(command)["stdout"] == "text\ntext\n"
    command = agent.begin(f"cat {file}")
    panel.answer("abort")
    assert agent.result(command)["stdout"] == ""


def test_a_file_written_once_can_be_written_again_and_read_by_that_command_alone(panel, agent, file):
    new = file.with_name("new.txt")
    command = agent.begin(f"echo a > {new}; echo b >> {new}; cat {new}")
    panel.answer("once")
    assert agent.result(command)["stdout"] == "a\nb\n"
    command = agent.begin(f"echo c >> {new}")
    panel.answer("abort")
    assert agent.result(command)["status"] and new.read_text() == "a\nb\n"


def test_a_file_opened_once_stays_open_through_another_grant(world, panel, agent, file):
    other = world.write(world.outside / "more" / "b.txt", "other\n")
    command = agent.begin(f"exec 3< {file}; cat {other}; cat <&3")
    panel.answer("once")
    panel.answer("session")
    assert agent.result(command)["stdout"] == "other\ntext\n"


def test_once_is_not_for_a_command_that_waited_behind_the_same_prompt(world, panel, agent, file):
    first = agent.begin(f"cat {file}")
    prompt = panel.prompt()
    second = agent.begin(f"cat {file} # second")
    panel.wait_for(lambda it: [c["state"] for c in it.get("live", {}).get("commands", [])] == ["held"] * 2)
    panel.call("answer", prompt=prompt["id"], answer="once")
    assert agent.result(first)["stdout"] == "text\n"
    assert panel.answer("abort")["command"].endswith("second")
    assert agent.result(second)["stdout"] == ""


def test_once_opens_nothing_to_another_command_while_the_first_still_runs(world, panel, agent, file, url):
    url[1].set()
    reach = f"cat {file}; curl -sf {url[0]}; echo x >> {file}"
    first = agent.begin(f"{reach}; touch got; until [ -e over ]; do sleep 0.05; done")
    assert [panel.answer("once")["action"] for _ in range(3)] == ["read", "connect", "write"]
    eventually((world.project / "got").exists)
    second = agent.begin(f"{reach}; touch over")
    assert [panel.answer("abort")["action"] for _ in range(3)] == ["read", "connect", "write"]
    assert agent.result(second)["stdout"] == ""
    assert agent.result(first)["stdout"] == "text\none two "
    assert file.read_text() == "text\nx\n"


def test_a_folder_listed_once_keeps_its_files_shut(panel, agent, file):
    command = agent.begin(f"ls {file.parent}; cat {file}")
    panel.answer("once")
    assert panel.answer("abort")["target"] == str(file)
    assert agent.result(command)["stdout"] == "a.txt\n"


def test_a_host_allowed_once_outlasts_another_grant_but_not_its_command(world, panel, agent, url):
    address, go_on = url
    command = agent.begin(f"curl -sfN {address} {address}")
    panel.answer("once")
    agent.wait_for(lambda message: message.get("event") == "output")
    panel.call("grant", action="connect", rule="example.com", scope="session")
    go_on.set()
    assert agent.result(command)["stdout"] == "two one two "
    command = agent.begin(f"curl -sf {address}")
    panel.answer("abort")
    assert agent.result(command)["status"]


def test_the_file_tools_take_once_and_a_message(panel, agent, file):
    call = agent.send("file.read", path=str(file))
    panel.answer("once")
    assert agent.result(call)["stdout"] == "text\n"
    call = agent.send("file.read", path=str(file))
    panel.call("answer", prompt=panel.prompt()["id"], answer="abort", message="use ./data")
    with pytest.raises(SandgateError, match=r"The user says: use \./data$"):
        agent.result(call)


@pytest.mark.parametrize(("line", "key"), [("cat {}", "denyRead"), ("echo x > {}", "denyWrite")])
def test_never_saves_a_deny_rule_and_nothing_asks_again(world, panel, agent, file, line, key):
    command = agent.begin(line.format(file))
    assert "never" not in panel.answer("never")["answers"]
    assert "refused it for good" in agent.result(command)["footer"]
    assert str(file.parent) in stored(world.locations.project_config)["filesystem"][key]
    assert agent.run(line.format(file))["status"] and file.read_text() == "text\n"
    assert panel.call("status")["untrusted"] is None


def test_never_takes_no_rule_that_misses_the_request_or_shuts_the_project(world, panel, agent, file):
    command = agent.begin(f"cat {file}")
    prompt = panel.prompt()["id"]
    for rule, why in (("/elsewhere", "does not cover"), (str(world.root), "out of the project")):
        with pytest.raises(SandgateError, match=why):
            panel.call("answer", prompt=prompt, answer="never", rule=rule)
    panel.call("answer", prompt=prompt, answer="never", rule=str(file), scope="global")
    assert agent.result(command)["status"]
    assert str(file) in stored(world.locations.global_config)["filesystem"]["denyRead"]


def test_never_for_a_host(world, panel, agent, url):
    command = agent.begin(f"curl -sf {url[0]}")
    rule = panel.answer("never")["deny_rule"]
    assert agent.result(command)["status"] and agent.run(f"curl -sf {url[0]}")["status"]
    assert stored(world.locations.project_config)["network"]["deniedDomains"] == [rule]


def test_prompts_all_serves_sessions_that_start_later_and_outlives_them(world, file):
    script = world.start("prompts", "--all", cwd=world.home)
    assert json.loads(script.stdout.readline()) == {"event": "ready"}
    assert world.session_pids() == []
    projects = [world.project, world.write(world.home / "second" / "x").parent]
    runs = [world.start("run", "--", "cat", file, cwd=project) for project in projects]
    ids = {it["project"]: it["id"] for it in (json.loads(script.stdout.readline()) for _ in runs)}

    def answer(project, **fields):
        print(json.dumps({"id": ids[str(project)], **fields}), file=script.stdin, flush=True)

    answer(projects[0], answer="abort", message="use the copy\nin ./data")
    assert "The user says: use the copy in ./data\n" in runs[0].communicate(timeout=20)[1]
    world.sandgate("stop")
    answer(projects[1], answer="once")
    assert runs[1].communicate(timeout=20)[0] == "text\n"
    answer(projects[0], answer="once")
    assert json.loads(script.stdout.readline())["event"] == "error"


def test_grants_merge_under_a_common_parent_but_never_a_broad_one_or_over_a_secret(world, panel):
    reads = [f"{world.outside}/a", f"{world.outside}/b", f"{world.outside}/b/deep", "~/x", "~/y", "~/.ssh/id"]
    hosts = ["a.example.com", "b.example.com", "a.github.io", "b.github.io"]
    for action, rules in (("read", reads), ("connect", hosts), ("write", [f"{world.outside}/c"])):
        for rule in rules:
            panel.call("grant", action=action, rule=rule, scope="session")
    assert {it["rule"]: it["replaces"] for it in panel.call("merge_grants")["rules"]} == {
        str(world.outside): reads[:3],
        "*.example.com": hosts[:2],
        **{rule: [rule] for rule in (*reads[3:], *hosts[2:], f"{world.outside}/c")},
    }


def test_a_switched_level_is_the_sessions_and_a_failed_switch_says_that_nothing_changed(panel):
    panel.call("switch", level="r")
    assert panel.call("check", action="write", target="x")["source"] == "session"
    with pytest.raises(SandgateError, match="nothing changed"):
        panel.call("switch", sandbox="nope")
