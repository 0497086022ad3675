"""The screens that are kept as snapshots. Each starts from an open panel on the fake session."""

from tests.support import panel_session
from tests.support.panel_session import DIFF, ODD_PATH

CONFIG = {
    "filesystem": {"allowRead": [".", ODD_PATH], "denyWrite": ["*.pem"]},
    "permissionPromptTimeoutSeconds": 120,
}


async def status(panel, session):
    await panel.sees("workspace-write")
    await panel.press(*["down"] * 5)


async def prompt(panel, session):
    session.show_prompt()
    session.show_prompt(id="2")
    await panel.sees("1 of 2")
    await panel.press("s")


async def rule_edit(panel, session):
    session.replies["preview"] = {"covers": True, "message": "That covers everything under /srv."}
    session.show_prompt(target="/srv/資料/設計書/a.md", paused=True)
    await panel.sees("1 of 1")
    await panel.press("tab", "up")
    await panel.sees("covers everything")


async def diff(panel, session):
    hook = "/srv/app/.git/hooks/pre-commit"
    reason = "git runs its hooks outside the sandbox."
    session.show_prompt(
        action="write",
        target=hook,
        rule=hook,
        detail=DIFF,
        ground="protected",
        reason=reason,
        command="",
        program="edit",
    )
    await panel.sees("1 of 1")
    await panel.press("p", "enter")
    await panel.sees("Enter again")


async def escalation(panel, session):
    session.show_prompt(
        action="command",
        target="docker compose up -d &&\ndocker compose logs --tail 20",
        rule="docker compose",
        command="",
        program=None,
        answers=["abort", "once", "session", "project", "global"],
        escalated=True,
        rerun=True,
        reason="No prefix is approved to leave the sandbox.",
        detail="The tests need the database.",
        review={"risk": "high", "complexity": "low", "reason": "Containers can mount any folder."},
    )
    await panel.sees("1 of 1")


async def activity(panel, session):
    session.emit("audit", entries=[entry.model_dump() for entry in panel_session.entries()])
    await panel.press("2", "d")
    await panel.sees("notes.md")
    await panel.press("up")
    await panel.sees("grants read")


async def timeline(panel, session):
    for event, fields in panel_session.history():
        session.emit(event, **fields)
    await panel.press("2")
    await panel.sees("exit 1")
    await panel.press("up")
    await panel.sees("grants read")


async def queue(panel, session):
    for number, name in enumerate(("train/a.csv", "train/b.csv", "test/a.csv")):
        steps = [f"/srv/data/{name}", f"/srv/data/{name.partition('/')[0]}", "/srv/data"]
        answers = ["abort", "session", "project", "global", "once"]
        fields = {"steps": steps, "modest_steps": steps, "answers": answers, "deny_rule": steps[1]}
        session.show_prompt(
            id=str(number),
            target=steps[0],
            rule=steps[1],
            command="python train.py",
            program="python",
            **fields,
        )
    session.show_prompt(
        id="9", action="connect", target="models.example.com:443", rule="models.example.com", steps=[]
    )
    await panel.sees("1 of 4")


async def settings(panel, session):
    await panel.press("3")
    await panel.settle()
    await panel.pick(panel.main.settings.form, lambda line: line.title == "*.pem")
    await panel.sees("Matches nothing now")


async def try_it(panel, session):
    await panel.press("4")
    await panel.type("/srv/資料/[slug]")
    await panel.until(lambda: panel.text.count("asks you") == 2)


async def doctor(panel, session):
    await panel.press("5")
    await panel.until(lambda: panel.main.doctor.report)


async def switched_off(panel, session):
    problem = {"kind": "config", "title": "", "message": "/srv/app/.pi/sandbox.json:3:9: Expected a value."}
    session.set_status(state="off", enabled=False, problem=problem)
    await panel.sees("SANDBOX OFF")


SCENES = [
    status,
    prompt,
    queue,
    rule_edit,
    diff,
    escalation,
    activity,
    timeline,
    settings,
    try_it,
    doctor,
    switched_off,
]
