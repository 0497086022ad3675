import pytest

from tests.support.world import eventually

pytestmark = pytest.mark.native


def running(client):
    return [command["command"] for command in client.call("live")["commands"]]


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_a_later_command_stops_a_background_job_by_removing_its_file(connect, backend):
    agent = connect("agent", flags=["--backend", backend])
    agent.run("sleep 301 &")
    agent.run("sleep 302 &")
    assert agent.run('rm "$(grep -l 301 "$TMPDIR"/sandgate-job-* | head -1)"')["status"] == 0
    eventually(lambda: running(agent) == ["sleep 302 &"])


def test_a_link_planted_under_a_jobs_name_is_not_written_through(world, connect):
    victim = world.write(world.outside / "victim", "intact")
    agent = connect("agent")
    agent.run(f'for n in 2 3 4; do ln -s {victim} "$TMPDIR/sandgate-job-$n"; done')
    agent.run("sleep 300 &")
    assert agent.run("true")["status"] == 0
    assert victim.read_text() == "intact"
    assert "sleep 300 &" in running(agent)
