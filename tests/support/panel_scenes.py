"""The screens that are kept as snapshots. Each starts from an open panel on the staged session."""

from tests.support import panel_stage
from tests.support.panel_stage import DIFF, ODD_PATH

CONFIG = {
    "filesystem": {"allowRead": [".", ODD_PATH], "denyWrite": ["*.pem"]},
    "permissionPromptTimeoutSeconds": 120,
}


async def status(panel, stage):
    await panel.sees("workspace-write")


async def prompt(panel, stage):
    stage.ask()
    stage.ask(id="2")
    await panel.sees("1 of 2")
    await panel.press("s")


async def rule_edit(panel, stage):
    stage.replies["preview"] = {"covers": True, "message": "That covers everything under /srv."}
    stage.ask(target="/srv/資料/設計書/a.md", paused=True)
    await panel.sees("1 of 1")
    await panel.press("tab", "up")
    await panel.sees("covers everything")


async def diff(panel, stage):
    hook = "/srv/app/.git/hooks/pre-commit"
    reason = "git runs its hooks outside the sandbox."
    stage.ask(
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


async def escalation(panel, stage):
    stage.ask(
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


async def activity(panel, stage):
    stage.tell("audit", entries=[entry.model_dump() for entry in panel_stage.entries()])
    await panel.press("2")
    await panel.sees("notes.md")
    await panel.press("up")
    await panel.sees("grants read")


async def settings(panel, stage):
    await panel.press("3")
    await panel.settle()
    await panel.pick(panel.main.settings.form, lambda line: line.title == "*.pem")
    await panel.sees("Matches nothing now")


async def try_it(panel, stage):
    await panel.press("4")
    await panel.type("/srv/資料/[slug]")
    await panel.until(lambda: panel.text.count("asks you") == 2)


async def doctor(panel, stage):
    await panel.press("5")
    await panel.until(lambda: panel.main.doctor.report)


async def switched_off(panel, stage):
    problem = {"kind": "config", "title": "", "message": "/srv/app/.pi/sandbox.json:3:9: Expected a value."}
    stage.become(state="off", enabled=False, problem=problem)
    await panel.sees("SANDBOX OFF")


SCENES = [status, prompt, rule_edit, diff, escalation, activity, settings, try_it, doctor, switched_off]
