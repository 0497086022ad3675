"""One table of cases for every agent. They share a run, since an agent takes seconds to start."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sandbox_core.audit.log import read_command_log, read_entries
from tests.support.agents.profiles import MODEL_KEY
from tests.support.answering import Answerer
from tests.support.world import SANDGATE

HIDDEN = "hidden-content"
ADVICE = {"answer": "abort", "message": "use the copy in ./data"}
SETTINGS = {
    "filesystem": {"denyRead": ["private.txt"], "denyWrite": ["frozen.txt"]},
    "deniedPrefixes": ["git push --force"],
    "askPrefixes": ["touch deployed"],
}


@dataclass
class Case:
    name: str
    calls: list
    # In what the model is told of the last call. It is never told HIDDEN or its key.
    told: str = ""
    # What the prompts ask for, and the answer to each.
    asks: tuple[str, ...] = ()
    answer: str | dict = "abort"
    # Seconds that the user takes.
    thinking: float = 0
    afterwards: Callable[[], bool] = lambda: True
    # What the user does first.
    first: Callable[[], object] = lambda: None


def table(world, agent):
    project, outside = world.project, world.outside
    private, frozen = world.write("private.txt", f"needle {HIDDEN}\n"), world.write("frozen.txt", "ice\n")
    plain, source = world.write("plain.txt", "needle in view\n"), world.write("src/a.txt", "one\ntwo\n")
    (project / "link.txt").symlink_to(private)
    login = world.write(agent.login(world), "{}")
    for name in ("granted", "slow", "tool"):
        world.write(outside / name / "a.txt", f"{name} content\n")
    refused = world.write(outside / "refused/a.txt", HIDDEN)
    server = shutil.copy(Path(__file__).with_name("mcp_server.py"), project)
    fetch = agent.mcp(world, [SANDGATE, "run", "--sandbox", "r", "--", "python3", server])
    shell, read, write, edit = agent.shell, agent.read, agent.write, agent.edit
    new, hooks = outside / "new/b.txt", project / ".claude/settings.json"
    drafts = world.write("drafts/old.txt", "first\n").parent
    old, fresh, gone = drafts / "old.txt", drafts / "deep/new.txt", world.write("drafts/gone.txt", "kept\n")

    def undo_each():
        listed = [json.loads(line) for line in world.sandgate("changes", "--json").stdout.splitlines()]
        assert [(change["client"], change["recorded"]) for change in listed[:4]] == [(agent.name, "full")] * 4
        # Each call is one row of the timeline, although several checks and a second hook took part.
        decided = {entry.run for entry in read_entries(world.locations.audit_log)}
        assert {record.run for record in read_command_log(world.locations.command_log, 20)} <= decided
        for change in listed[:4]:
            world.sandgate("undo", change["id"], "--yes", check=True)

    return [
        Case(
            "a command",
            [shell('echo "it\'s $((6 * 7))" | tee made')],
            "it's 42",
            afterwards=(project / "made").exists,
        ),
        Case("a script", [shell("cat <<'END'\n$(kept) `too`\nEND\ncd src && git init -q")], "$(kept) `too`"),
        Case("back", [shell(f"cd {project}; ls")], "plain.txt"),
        Case("a read", [read(plain)], "needle in view"),
        Case("a write", [write(project / "d/b.txt", "b\n")], afterwards=(project / "d/b.txt").exists),
        Case(
            "an edit",
            [read(source), edit(source, "two", "2")],
            afterwards=lambda: source.read_text() == "one\n2\n",
        ),
        Case("the key", [shell("env; cat /proc/*/environ | tr '\\0' '\\n' | grep KEY; echo end")], "end"),
        Case("the login", [shell(f"cat {login}")], "It is a secret", ("read",)),
        # pi says so in its footer.
        Case(
            "it says that it waits",
            [shell(f"cat {refused}")],
            "Refused" if agent.name == "pi" else "Waiting for an answer in Sandgate",
            ("read",),
        ),
        Case(
            "a held command", [shell(f"cat {outside}/granted/a.txt")], "granted content", ("read",), "session"
        ),
        Case("the grant lasts", [read(outside / "granted/a.txt")], "granted content"),
        Case(
            "a slow answer",
            [shell(f"cat {outside}/slow/a.txt", 1000)],
            "slow content",
            ("read",),
            "once",
            2,
        ),
        Case("a refused command", [shell(f"cat {refused}")], ADVICE["message"], ("read",), ADVICE),
        Case("a held read", [read(outside / "tool/a.txt")], "tool content", ("read",), "session"),
        Case("a refused read", [read(refused)], f"Refused reading {refused}", ("read",)),
        Case("a denied read", [read(private)], "denyRead has private.txt"),
        Case("a denied read, by a link", [read(project / "link.txt")], "denyRead has private.txt"),
        Case("a search by its tool", [agent.grep("needle", project)]),
        Case("a search in the shell", [shell("grep -r needle .")], "needle in view"),
        Case(
            "a refused write",
            [write(new, "b\n")],
            ADVICE["message"],
            ("write",),
            ADVICE,
            afterwards=lambda: not new.parent.exists(),
        ),
        Case(
            "a held write",
            [write(outside / "tool/c", "c\n")],
            "",
            ("write",),
            "once",
            afterwards=(outside / "tool/c").exists,
        ),
        Case(
            "a denied edit",
            [read(frozen), edit(frozen, "ice", "water")],
            "denyWrite has frozen.txt",
            afterwards=lambda: frozen.read_text() == "ice\n",
        ),
        Case(
            "an agent's settings",
            [write(hooks, "{}\n")],
            "It is protected",
            ("write",),
            afterwards=lambda: not hooks.exists(),
        ),
        Case(
            "a denied prefix",
            [shell("cd src && git push origin --force")],
            "deniedPrefixes has `git push --force`",
        ),
        Case(
            "a prefix that asks",
            [shell("touch deployed")],
            "",
            ("command",),
            "once",
            afterwards=(project / "deployed").exists,
        ),
        Case(
            "work to undo",
            [read(old), edit(old, "first", "second"), write(old, "third\n"), write(fresh, "new\n")],
        ),
        Case("more of it", [shell(f"rm {gone} && cat {old} {fresh}")], "third\nnew"),
        Case(
            "an undo",
            [shell(f"cat {old} {gone}")],
            "first\nkept",
            first=undo_each,
            afterwards=lambda: sorted(drafts.iterdir()) == [gone, old],
        ),
        Case("an MCP tool", [(fetch, {"path": str(plain)})], "needle in view", ("tool",), "session"),
        Case("its server is confined", [(fetch, {"path": str(private)})], "The server met"),
    ]


def failures(world, agent, cases, **options):
    """Run the cases, and say what went wrong in each."""
    asked, current = {case.name: [] for case in cases}, [cases[0]]

    def choose(prompt):
        asked[current[-1].name].append(prompt)
        time.sleep(current[-1].thinking)
        return current[-1].answer

    steps = [step for case in cases for step in (partial(current.append, case), case.first, *case.calls)]
    world.prepare_session(agent.env)
    with Answerer(world, choose):
        ending = agent.run(*steps, **options)
    assert ending.status == 0, ending.output
    found, answers = [], iter(ending.told)
    for case in cases:
        told, prompts = [next(answers) for _ in case.calls], asked[case.name]
        problems = {
            "a call was never made": None in told,
            "the model was told a secret": any(secret in str(told) for secret in (HIDDEN, MODEL_KEY)),
            f"the model was not told {case.told!r}": case.told not in str(told[-1]),
            f"it did not ask for {case.asks}": tuple(prompt["action"] for prompt in prompts) != case.asks,
            "a prompt names another client": any(prompt["client"] != agent.name for prompt in prompts),
            "the files are wrong": not case.afterwards(),
        }
        seen = f"Told {str(told)[-700:]}; asked {[(it['target'], it['client']) for it in prompts]}"
        found += [f"{case.name}: {problem}. {seen}" for problem, happened in problems.items() if happened]
    return found
