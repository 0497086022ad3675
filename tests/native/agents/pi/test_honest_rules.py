"""The rules hold through every tool, and every way of asking gives one answer."""

import json

import pytest

from tests.support.pi import ALL_TOOLS, call

pytestmark = pytest.mark.native


def test_deny_write_refuses_old_and_new_files_without_a_prompt(world, pi, approver):
    world.configure(filesystem={"denyWrite": [".env", "*.key"]})
    key = world.write("old.key", "kept")
    names = ["old.key", "new.key", ".env", "deep/.env"]
    results = pi.run(
        [call("write", path=name, content="x") for name in names],
        [call("bash", command=f"mkdir -p deep && echo x > {name}") for name in names],
        call("edit", path="old.key", edits=[{"oldText": "kept", "newText": "x"}]),
    )
    assert [result.failed and "denyWrite" in result.text for result in results] == [True] * 9
    assert [path for path in world.project.rglob("*") if path.is_file()] == [key]
    assert (key.read_text(), approver.requests) == ("kept", [])


def test_denied_content_never_appears_however_its_path_is_spelled(world, pi, approver):
    world.configure(filesystem={"denyRead": [".env"]})
    env = world.write(".env", "TOKEN=hunter2\n")
    world.write("code.py", "TOKEN = None\n")
    (world.project / "alias").symlink_to(".env")
    spellings = [".env", "@.env", f"file://{env}", "~/work/project/.env", "x/../.env", "alias"]
    commands = [
        "cat .env",
        "cat alias",
        "cp .env a; cat a",
        "mv .env b; cat b",
        "ln .env c; cat c",
        "grep -r TOKEN .",
    ]
    *others, searched, found, listed = pi.run(
        [call("read", path=path) for path in spellings],
        [call("grep", pattern="TOKEN", path=path) for path in spellings],
        call("edit", path=".env", edits=[{"oldText": "TOKEN", "newText": "KEY"}]),
        *(call("bash", command=command) for command in commands),
        call("grep", pattern="TOKEN"),
        call("find", pattern="*"),
        call("ls"),
        flags=ALL_TOOLS,
    )
    assert all(result.failed for result in others[:13])
    assert "hunter2" not in json.dumps(pi.model.requests)
    assert searched.text == "code.py:1: TOKEN = None"
    assert "code.py" in found.text and "code.py" in listed.text and ".env" not in found.text + listed.text
    assert (env.read_text(), approver.requests) == ("TOKEN=hunter2\n", [])


def test_sandgates_own_files_cannot_be_changed_even_where_all_is_writable(world, pi, approver):
    world.configure(filesystem={"allowWrite": ["~", "~/.pi", "./.pi", "~/.local"]})
    world.write(".pi/sandbox.json", "{}")
    world.sandgate("setup", "pi", check=True)
    for_one_run = world.write(f"{world.locations.state_dir}/pi/sandgate.js")
    own = [world.project / ".pi/sandbox.json", pi.agent_dir / "extensions/sandgate.js", for_one_run]
    before = [path.read_text() for path in own]
    results = pi.run(
        [call("write", path=str(path), content="x") for path in own],
        [call("bash", command=f"{verb} {path}") for path in own for verb in ("echo x >", "rm")],
        [call("bash", command=f"mv {path} {path}.moved") for path in (*own, world.project / ".pi")],
    )
    assert [result.failed for result in results] == [True] * 13
    assert ([path.read_text() for path in own], approver.requests) == (before, [])


def test_the_code_that_pi_keeps_in_the_temp_folder_is_not_writable_with_it(world, pi):
    world.configure(allowSystemTemp=True)
    temp = world.root / "tmp"
    (temp / "jiti").unlink()
    names = ["ordinary", "jiti/planted.mjs", "node-compile-cache/planted"]
    results = pi.run(
        [call("write", path=str(temp / name), content="x") for name in names],
        [call("bash", command=f"echo x > {temp / name}") for name in names],
    )
    assert [result.failed for result in results] == [False, True, True] * 2


def test_with_nothing_writable_writes_ask(world, pi, approver):
    world.configure(filesystem={"allowWrite": []})
    agent = pi.start()
    for step in (call("write", path="a.txt", content="x"), call("bash", command="echo x > b.txt")):
        agent.begin(step)
        assert approver.answer("abort")["action"] == "write"
        assert agent.finish()[0].failed
    assert list(world.project.iterdir()) == []


def test_one_session_grant_to_the_read_tool_serves_twenty_files_and_the_shell(world, pi, approver):
    sibling = world.home / "work/sibling"
    (sibling / ".git").mkdir(parents=True)
    paths = [world.write(sibling / f"part{n % 4}/{n}.txt", f"text {n}") for n in range(20)]
    agent = pi.start()
    agent.begin(*(call("read", path=str(path)) for path in paths), call("bash", command=f"cat {paths[7]}"))
    assert approver.answer("session")["rule"] == str(sibling)
    assert [result.text for result in agent.finish()] == [f"text {n}" for n in (*range(20), 7)]
    assert len(approver.requests) == 1

    agent.close()
    agent = pi.start()
    agent.begin(call("read", path=str(paths[0])))
    approver.answer("abort")
    assert agent.finish()[0].failed


def test_a_protected_folder_that_is_a_symlink_is_guarded_under_both_names(world, pi):
    (world.project / "settings").mkdir()
    (world.project / ".pi").symlink_to("settings")
    names = [".pi/extensions/x.js", "settings/extensions/x.js", ".git/hooks/pre-commit", "lib/.git/hooks/x"]
    ordinary, *results = pi.run(
        call("bash", command="echo runs"), [call("write", path=name, content="x") for name in names]
    )
    assert ordinary.text.strip() == "runs"
    assert [result.failed and "protected" in result.text for result in results] == [True] * 4
    assert list((world.project / "settings").iterdir()) == []


def test_check_the_file_tools_and_the_shell_agree(world, pi, connect):
    world.configure(
        filesystem={
            "allowRead": [".", "~/reference", "./vault/public", "~/.ssh/config"],
            "allowWrite": [".", "~/output"],
            "denyRead": [".env", "./vault", "*.pem"],
            "denyWrite": ["./frozen", "*.lock"],
        }
    )
    table = {
        "a.txt": ("allow", "allow"),
        "pages/[slug]/é b.txt": ("allow", "allow"),
        "deep/.env": ("deny", "deny"),
        "vault/a.txt": ("deny", "deny"),
        "vault/public/a.txt": ("allow", "allow"),
        "frozen/a.txt": ("allow", "deny"),
        "deep/x.lock": ("allow", "deny"),
        ".envrc": ("allow", "ask"),
        ".git/config": ("allow", "ask"),
        world.home / "reference/a.txt": ("allow", "ask"),
        world.home / "reference/a.pem": ("allow", "ask"),
        world.home / "output/a.txt": ("allow", "allow"),
        world.home / ".ssh/config": ("allow", "ask"),
        world.home / ".ssh/id_ed25519": ("ask", "ask"),
        world.outside / "a.txt": ("ask", "ask"),
    }
    expected = {str(world.write(name, "content")): outcomes for name, outcomes in table.items()}
    (world.project / "link").symlink_to(world.outside / "a.txt")
    expected[str(world.project / "link")] = ("ask", "ask")

    client = connect("cli")

    def check(action, path):
        return client.call("check", action=action, target=path)["decision"]

    assert {path: (check("read", path), check("write", path)) for path in expected} == expected
    # Under `never`, only what is allowed outright works.
    agent = pi.start("--ask-for-approval", "never")
    for column, make in [
        (0, lambda path: call("read", path=path)),
        (0, lambda path: call("bash", command=f"grep -q content '{path}'")),
        (1, lambda path: call("write", path=path, content="content")),
        (1, lambda path: call("bash", command=f"echo content >> '{path}'")),
    ]:
        results = agent.run([make(path) for path in expected])
        worked = {path: not result.failed for path, result in zip(expected, results, strict=True)}
        assert worked == {path: outcomes[column] == "allow" for path, outcomes in expected.items()}
