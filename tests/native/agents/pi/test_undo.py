"""`/sandbox changes` and `/sandbox undo`, for the shell and the file tools."""

import json

import pytest

from tests.support.trees import snapshot

pytestmark = pytest.mark.native


def test_the_user_undoes_each_tool_and_the_model_is_told(world, pi):
    world.write("notes.txt", "one\ntwo\n")
    world.write("src/app.py", "work\n")
    before = snapshot(world.project)
    agent = pi.start()
    agent.one("write", path="new/deep/file.txt", content="new\n")
    agent.one("write", path="notes.txt", content="one\n2\n")
    agent.one("bash", command="rm -r src")

    shown = agent.command("/sandbox changes", "2", None, None)
    assert all(
        text in shown
        for text in ("3  rm -r src  2 deleted", "write new/deep/file.txt  3 created", "│ -two", "│ +2")
    )
    agent.command("/sandbox undo", "Leave it", None)
    assert not (world.project / "src").exists()
    assert "Undid change 3 (rm -r src)" in agent.command("/sandbox undo", "Undo")

    def told():
        return [
            message for message in agent.request("get_messages")["messages"] if message["role"] == "custom"
        ]

    assert "restored src/app.py" in json.dumps(agent.wait_for(told, "the message to the model"))
    world.write("notes.txt", "mine\n")
    assert "notes.txt has changed since" in agent.command("/sandbox undo 2")
    agent.command("/sandbox undo --since 1 --force", "Undo")
    assert snapshot(world.project) == before
    assert "not a change's id" in agent.command("/sandbox changes last")
