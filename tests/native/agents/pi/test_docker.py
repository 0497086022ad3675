"""pi on the docker backend."""

import json
import re

import pytest

from tests.support.docker import IMAGE, engine  # noqa: F401
from tests.support.pi import ALL_TOOLS, call

pytestmark = pytest.mark.native

# The test image has no Chromium, and the container's own tests cover the real program.
WITH_BROWSER = f"""
FROM {IMAGE}
RUN printf '%s\\n' '#!/bin/sh' 'echo "$@"' '[ $1 != screenshot ] || echo png > $3' '[ $1 != html ]' \\
    > /bin/sandgate-browser && chmod 755 /bin/sandgate-browser
"""


@pytest.fixture
def pi(pi, world, engine):  # noqa: F811
    """A pi that knows only the tests' own engine."""
    pi.env |= {name: world.env[name] for name in ("DOCKER_HOST", "PATH")}
    return pi


def offered(pi):
    return {tool["function"]["name"] for tool in pi.model.requests[-1]["tools"]}


def test_the_seven_tools_stay_in_the_container_until_the_project_is_mounted(world, pi, engine):  # noqa: F811
    world.configure(container={"image": IMAGE})
    world.write("host.txt", "from the host")
    agent = pi.start("--backend", "docker", *ALL_TOOLS)
    hidden, *results, long = agent.run(
        call("read", path="host.txt"),
        call("write", path="src/a.txt", content="one\n"),
        call("edit", path="src/a.txt", edits=[{"oldText": "one", "newText": "two"}]),
        call("read", path="/workspace/src/a.txt"),
        call("ls"),
        call("find", pattern="*.txt"),
        call("grep", pattern="two"),
        call("bash", command="pwd; cat src/a.txt"),
        call("bash", command="seq 5000"),
    )
    assert hidden.failed and not (world.project / "src").exists()
    texts = [result.text.strip() for result in results[2:]]
    assert texts == ["two", "src/", "src/a.txt", "src/a.txt:1: two", "/workspace\ntwo"]
    assert agent.one("read", path=re.search(r"Full output: (\S+)\]", long.text)[1], limit=1).text[0] == "1"
    assert "container" in json.dumps(pi.model.requests[0]["messages"][0])
    assert agent.footer == "● sandbox on · docker · project not mounted"

    assert "running" in agent.command("/sandbox", None)
    assert "restart" in agent.command("/sandbox cwd on")
    assert agent.one("read", path="host.txt").text == "from the host"
    assert "rg" in agent.command("/sandbox doctor")
    assert "Stopped" in agent.command("/sandbox stop") and engine.containers(world) == []
    agent.command("/sandbox restart")
    assert len(engine.containers(world)) == 1
    assert "does not know" not in agent.command("/sandbox prune")


def test_the_browser_comes_and_goes_with_the_network(world, pi, engine):  # noqa: F811
    engine.docker("build", "--network=none", "--tag=sandgate-test:browser", "-", input=WITH_BROWSER.encode())
    world.configure(backend="docker", container={"image": "sandgate-test:browser"})
    agent = pi.start()
    agent.run()
    assert "browser" not in offered(pi)

    agent.command("/sandbox network on")
    text, failed, picture = agent.run(
        call("browser", url="https://example.com/?a=$(b)", selector="main p"),
        call("browser", url="https://example.com", action="html"),
        call("browser", url="https://example.com", action="screenshot"),
    )
    assert (text.text, failed.failed) == ("text https://example.com/?a=$(b) main p", True)
    assert not picture.failed and len(picture.raw["content"]) == 2

    agent.command("/sandbox network off")
    agent.run()
    assert "browser" not in offered(pi)
