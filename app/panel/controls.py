"""Changes to the whole session. Each that loosens it asks first."""

from functools import partial

from textual import events

from sandbox_core.errors import SessionError
from sandbox_core.policy.types import Level
from sandbox_core.protocol.discovery import live_sessions
from sandbox_core.protocol.replies import AgentInfo, Status
from sandbox_core.protocol.requests import Reload, StopSession, Switch, Trust

from ..text import counted, from_home
from .activity.stop_dialog import offer_to_stop
from .backend_progress import ProgressDialog
from .kit.bar import KeyBar
from .kit.choices import Choice
from .kit.dialog import ChoiceDialog, confirm
from .kit.sheet import GAP, Row, bullet
from .kit.text import dim, safe
from .state.channel import project_name
from .state.context import Context
from .state.history import Revert
from .state.link import NO_SESSION

# No letter, since the dialog opens by itself and someone may be typing.
_TRUST_KEY = "ctrl+t"
_LEVEL_NOTES = {Level.READ: "no writes", Level.WRITE: "by the rules", Level.YOLO: "no sandbox"}
_UNCONFINED = [
    Row(safe("The agent will have all your files, keys and network, and nothing will ask.", "bold")),
    GAP,
    Row(dim("This lasts until you change it back, or the last agent exits.")),
]


def _status(context: Context) -> Status:
    if context.link.status is None:
        raise SessionError(NO_SESSION)
    return context.link.status


def _attached(status: Status) -> list[AgentInfo]:
    return [agent for agent in status.agents if not agent.detached]


def _also_for(agent: AgentInfo, choice: str) -> Row:
    return Row(safe(f"Also for {agent.name} (pid {agent.pid}), which has {choice}.", "$warning"))


async def _switch(context: Context, what: str, forth: Switch, back: Switch | None) -> None:
    """Neither undo nor redo ever drops the sandbox: that takes a confirmation."""
    if back is None:
        await context.history.make_final(what, context.link.ask(forth))
        return

    async def make() -> Revert:
        await context.link.ask(forth)
        return partial(context.link.ask, back)

    unconfines = forth.enabled is False or forth.level is Level.YOLO
    await context.history.make(what, make, None if unconfines else make)


async def switch(context: Context) -> None:
    status = _status(context)
    off_for_one = any(not agent.confined and agent.level is not Level.YOLO for agent in _attached(status))
    if not status.enabled or off_for_one:
        await _switch(context, "turning the sandbox on", Switch(enabled=True), None)
    elif await confirm(context, "Turn the sandbox off?", _UNCONFINED, "Keep it on", "Turn it off"):
        await _switch(context, "turning the sandbox off", Switch(enabled=False), Switch(enabled=True))


async def choose_level(context: Context) -> None:
    status = _status(context)
    levels = [level for level in Level if level.capped(status.ceiling) is level]
    colours = {Level.YOLO: "$error"}
    choices = [
        Choice(it, it.long_name, _LEVEL_NOTES[it], it[0], colours.get(it, "$primary")) for it in levels
    ]
    rows = [Row(dim("For this session. Settings has the lasting level."))]
    differing = [agent for agent in _attached(status) if agent.level != status.level]
    rows += [_also_for(agent, agent.level.long_name) for agent in differing]
    level = await context.ask(
        ChoiceDialog(context, "Level", rows, choices, selected=levels.index(status.level))
    )
    if level is None or (level == status.level and not differing):
        return
    if level != Level.YOLO or await confirm(
        context, "Drop the sandbox?", _UNCONFINED, "Keep it", "Go to yolo"
    ):
        back = None if status.level is Level.YOLO or differing else Switch(level=status.level)
        await _switch(context, f"the switch to {Level(level).long_name}", Switch(level=Level(level)), back)


async def choose_sandbox(context: Context) -> None:
    status = _status(context)
    if not status.sandboxes:
        context.toast("There are no named sandboxes yet. Add one in Settings, at global scope.")
        return
    choices = [Choice(name, name, "in use" if name == status.sandbox else "") for name in status.sandboxes]
    selected = status.sandboxes.index(status.sandbox) if status.sandbox in status.sandboxes else 0
    rows = [Row(dim("For this session. Settings adds and edits them."))]
    differing = [agent for agent in _attached(status) if agent.sandbox != status.sandbox]
    rows += [_also_for(agent, agent.sandbox or "none") for agent in differing]
    name = await context.ask(ChoiceDialog(context, "Sandbox", rows, choices, selected=selected))
    if name and (name != status.sandbox or differing):
        back = Switch(sandbox=status.sandbox) if status.sandbox and not differing else None
        await _switch(context, f"the switch to {name}", Switch(sandbox=name), back)


async def review_trust(context: Context) -> None:
    if (untrusted := _status(context).untrusted) is None:
        context.toast("This project wants nothing that you have not accepted.")
        return
    rows = [Row(safe("Its config would loosen the policy:")), GAP]
    rows += [bullet(mark, safe(context.short(text), "bold"), "$warning") for mark, text in untrusted.diff()]
    rows += [GAP, Row(dim("What it narrows applies already."))]
    choices = [
        Choice("", "Not now", "keep the policy as it is", "n"),
        Choice("trust", "Trust", f"accept {counted(len(untrusted.changes), 'change')}", "t", "$warning"),
    ]
    if await context.ask(_TrustDialog(context, untrusted.digest, rows, choices)):
        await context.link.ask(Trust(digest=untrusted.digest))


class _TrustDialog(ChoiceDialog):
    """It leaves once it is out of date, as when a stash is popped or a rebase moves on."""

    def __init__(self, context: Context, digest: str, rows: list[Row], choices: list[Choice]) -> None:
        super().__init__(context, "Trust this project?", rows, choices, unsolicited=True, must_read=True)
        self.keys = KeyBar([(_TRUST_KEY, "trust"), ("enter", "choose"), ("escape", "close")])
        self._digest = digest

    def press(self, event: events.Key) -> None:
        if event.key != _TRUST_KEY:
            super().press(event)
        elif self.context.key_delay.admits(event.time):
            self.choose(1)

    def on_mount(self) -> None:
        self.context.link.changed.subscribe(self, self._follow, immediate=True)
        self.call_after_refresh(self._follow, None)

    def _follow(self, _: None) -> None:
        status = self.context.link.status
        if not (status and status.untrusted and status.untrusted.digest == self._digest):
            self.close(None)


async def stop_outliving(context: Context) -> None:
    for command in [command for command in context.link.live.commands if command.outlived]:
        await offer_to_stop(context, command)


async def backend_action(context: Context) -> None:
    backend = _status(context).backend
    if backend is None or not backend.actions:
        context.toast("This backend has no actions.")
        return
    choices = [Choice(name, name, description) for name, description in backend.actions.items()]
    if action := await context.ask(ChoiceDialog(context, backend.name, [], [Choice("", "Close"), *choices])):
        await context.ask(ProgressDialog(context, action))


async def reload(context: Context) -> None:
    if not (await context.link.ask(Reload())).changes:
        context.toast("The config has not changed.")


async def stop_session(context: Context) -> None:
    rows = [Row(safe("Every command and background job in it ends, and its grants are forgotten."))]
    if await confirm(context, "Stop the session?", rows, "Keep it", "Stop it"):
        await context.link.ask(StopSession())


async def pick_session(context: Context) -> str | None:
    """The project that the user wants to watch."""
    here = context.locations.project
    others = sorted(live_sessions(context.locations), key=lambda session: session.project)
    choices = [_session_choice(context, it.project) for it in others]
    waiting = [index for index, it in enumerate(others) if it.project in context.projects.unserved(here)]
    rows = [Row(safe("Attach to one of your live sessions."))]
    if all(choice.value != here for choice in choices):
        rows = [Row(safe(f"No session runs in {context.short(here)}, but these do:"))]
        choices.append(Choice(here, "Start one here", colour="$success"))
    return await context.ask(
        ChoiceDialog(context, "Sessions", rows, choices, selected=min(waiting, default=0))
    )


def _session_choice(context: Context, project: str) -> Choice:
    count = context.projects.waiting.get(project)
    name = project_name(project) + (f" ({count} waiting)" if count else "")
    return Choice(project, name, from_home(project, context.locations.home))
