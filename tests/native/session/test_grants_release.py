"""However a grant arrives, it lets each kind of held access go on."""

import pytest

pytestmark = pytest.mark.native

READS = {
    "ls {folder}": "note.txt\nsub\n",
    "cd {folder} && echo *": "note.txt sub\n",
    "find {folder} -name deep.txt -printf '%f\\n'": "deep.txt\n",
    "cp -r {folder} copy && cat copy/sub/deep.txt": "deep\n",
    "tar -C {folder} -cf - . | tar -xOf - ./note.txt": "hello\n",
    "ls {folder} >/dev/null & ls {folder}/sub; wait": "deep.txt\n",
}


@pytest.fixture
def folder(world):
    world.write(world.outside / "ref" / "sub" / "deep.txt", "deep\n")
    return world.write(world.outside / "ref" / "note.txt", "hello\n").parent


@pytest.mark.parametrize("line", READS)
def test_an_answer_releases_a_held_listing(connect, folder, line):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(line.format(folder=folder))
    panel.answer("session", str(folder))
    result = agent.result(request)
    assert (result["status"], result["stdout"]) == (0, READS[line])


@pytest.mark.parametrize("way", ["command line", "config file"])
def test_a_grant_from_elsewhere_releases_a_held_listing(world, connect, folder, way):
    panel, agent = connect("panel"), connect("agent")
    request = agent.begin(f"ls {folder}")
    panel.prompt()
    if way == "command line":
        assert world.sandgate("allow", "read", str(folder), "--scope", "session").returncode == 0
    else:
        world.configure(filesystem={"allowRead": [".", str(folder)]})
    assert agent.result(request)["stdout"] == "note.txt\nsub\n"
