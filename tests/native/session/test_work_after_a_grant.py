"""Everyday programs finish their work in a folder that was granted while they ran."""

import select
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.native

COMMIT = "git -c user.name=a -c user.email=a@example.com commit -qm x"
WORK = {
    "grep -rh deep {folder}/a": "deep\n",
    "du -a {folder}/a | wc -l": "4\n",
    "cp -a {folder}/a {folder}/z && cat {folder}/z/b/c/deep.txt": "deep\n",
    "rm -r {folder}/a && ls {folder}": "note.txt\n",
    "tar -C {folder} -c a >t && mkdir {folder}/x && tar -C {folder}/x -xf t && ls {folder}/x/a/b": "c\n",
    "python3 -c \"import os; os.fchmod(os.open('{folder}/a', 0), 0o700)\"; stat -c %a {folder}/a": "700\n",
    "ln {folder}/note.txt here && stat -c %h here": "2\n",
    "git clone -q {folder} {folder}/twin && cat {folder}/twin/note.txt": "hello\n",
    "git clone -q --bare {folder} copy && git -C copy show HEAD:note.txt": "hello\n",
}


@pytest.fixture
def folder(world):
    world.write(world.outside / "ref/a/b/c/deep.txt", "deep\n")
    folder = world.write(world.outside / "ref/note.txt", "hello\n").parent
    subprocess.run(f"git init -q; git add .; {COMMIT}", shell=True, cwd=folder, env=world.env, check=True)
    return folder


def answering(panel, agent, line):
    """Grant all that `line` asks for, and return its result and the prompts."""
    prompts = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(agent.run, line)
        while not running.done():
            arrived = panel.pending() or select.select([panel], [], [], 0.05)[0]
            if arrived and (message := panel.receive()).get("event") == "prompt":
                prompts.append(message["prompt"])
                panel.call("answer", prompt=prompts[-1]["id"], answer="session")
    return running.result(), prompts


@pytest.mark.parametrize("line", WORK)
def test_the_work_is_finished(connect, folder, line):
    result, prompts = answering(connect("panel"), connect("agent"), line.format(folder=folder))
    assert (result["status"], result["stdout"], result["stderr"]) == (0, WORK[line], "")
    assert prompts


def test_a_clone_only_reads_the_original(connect, folder):
    result, prompts = answering(connect("panel"), connect("agent"), f"git clone -q {folder} copy")
    assert result["status"] == 0
    assert {prompt["action"] for prompt in prompts if prompt["target"].startswith(str(folder))} == {"read"}
