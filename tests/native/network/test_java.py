"""Java takes no proxy from the usual variables, and sends no password."""

import os
import subprocess

import pytest

from tests.support.servers import answer_http

pytestmark = pytest.mark.native

FETCH = """
import java.net.URI;
import java.net.http.*;

public class Fetch {
    public static void main(String[] arguments) throws Exception {
        var address = URI.create(arguments[0]);
        System.out.write(address.toURL().openStream().readAllBytes());
        var request = HttpRequest.newBuilder(address).build();
        var reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.print(reply.body());
    }
}
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    (folder / "Fetch.java").write_text(FETCH)
    subprocess.run(["javac", "Fetch.java"], cwd=folder, check=True, env={"PATH": os.defpath})
    return (folder / "Fetch.class").read_bytes()


@pytest.fixture
def upstream(world, servers, compiled):
    """The user's own proxy, which answers for every host."""
    (world.project / "Fetch.class").write_bytes(compiled)
    server = servers.start(answer_http(b"page"))
    world.env["http_proxy"] = f"http://127.0.0.1:{server.port}"
    return server


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_it_reaches_an_allowed_host_and_no_other(world, upstream, backend):
    world.configure(backend=backend, network={"allowedDomains": ["example.com"]})
    # With another command running, only the guard can tell whose connection it is.
    other = world.start("run", "--sandbox", "r", "--", "sh", "-c", "echo up; read _")
    assert other.stdout.readline() == "up\n"
    result = world.shell("java Fetch http://example.com/ && java Fetch http://other.example.com/")
    assert (result.stdout, upstream.connections) == ("pagepage", 2)
    assert "[sandgate] Refused connecting to other.example.com:80" in result.stderr


def test_under_bubblewrap_a_jvm_prints_nothing_extra(world):
    world.configure(backend="bubblewrap")
    outside = subprocess.run(["java", "-version"], env=world.env, capture_output=True, text=True)
    assert world.shell("java -version").stderr == outside.stderr


def test_a_jdk_that_commands_may_change_is_left_as_it_is(world):
    world.configure(backend="bubblewrap")
    world.write("jdk/conf/net.properties", "own\n")
    result = world.shell(
        "cat jdk/conf/net.properties; echo $JAVA_TOOL_OPTIONS", env={"JAVA_HOME": f"{world.project}/jdk"}
    )
    assert result.stdout.startswith("own\n-Dhttp.proxyHost=127.0.0.1")
