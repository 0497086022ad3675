"""Warnings that stay above every tab for as long as they are true."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from textual.content import Content
from textual.events import Click
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from sandbox_core.policy.types import Level
from sandbox_core.protocol.replies import Status
from sandbox_core.wording.prompts import summary

from ..text import counted
from .activity.servers import on_offer
from .kit.sheet import Row, draw, is_in_view
from .kit.text import BLANK, clip, dim, safe
from .prompt.missed import needs_reading
from .state.channel import project_name
from .state.context import Context
from .state.link import LinkState


@dataclass(frozen=True)
class Banner:
    headline: str
    text: str
    key: str
    does: str
    action: str
    colour: str = "$error"
    dismiss_key: str = ""
    # Its key grants what it says, so none of that may be cut.
    whole: bool = False

    def lines(self, width: int, most: int, short: Callable[[str], str]) -> list[Content]:
        text = safe(self.headline, f"bold {self.colour}") + safe(f" {short(self.text)}")
        offer = safe(self.key, "bold $primary") + dim(f" {self.does}") if self.key else BLANK
        if self.dismiss_key:
            offer += safe(f"  {self.dismiss_key}", "bold $primary") + dim(" ignore")
        # Status has the whole text of whatever is cut here.
        if not self.whole:
            text = clip(text, max(len(self.headline) + 2, most * (width - 8) - offer.cell_length))
        return Row(text, safe("▌", self.colour), offer, fenced=True).lines(width)


def _of_status(status: Status) -> Iterator[Banner]:
    loose = "The agent has all your files, keys and network."
    if status.state == "off" and not status.enabled:
        yield Banner("The sandbox is off.", loose, "o", "turn it on", "app.switch")
    elif status.level is Level.YOLO:
        yield Banner("The level is yolo.", loose, "l", "lower it", "app.level")
    else:
        for agent in status.agents:
            name = f"{agent.name} (pid {agent.pid})"
            if agent.detached:
                text = "It still runs, and its tools may not be sandboxed. Restart it."
                yield Banner(f"{name} has detached.", text, "", "", "")
            elif agent.level is Level.YOLO:
                yield Banner(f"{name} is not sandboxed.", "Its level is yolo.", "l", "lower it", "app.level")
            elif not agent.confined:
                text = "Its own flags say so."
                yield Banner(f"{name} is not sandboxed.", text, "o", "turn it on", "app.switch")
    if status.open_home:
        yield Banner("Your home folder is open.", status.open_home, "", "", "")
    if status.problem:
        effect = "nothing runs." if status.state == "broken" else "the last good one applies."
        yield Banner(f"The config is broken; {effect}", status.problem.message, "f", "fix it", "app.fix")
    if status.locked:
        key = "b" if status.sandboxes else ""
        yield Banner("Locked.", status.locked, key, "choose a sandbox", "app.sandbox")
    if status.backend and status.backend.problem:
        yield Banner("Nothing can run.", status.backend.problem, "5", "Doctor", "screen.tab(4)")
    if status.lapses:
        more = f" Status has {len(status.lapses) - 1} more." if status.lapses[1:] else ""
        yield Banner("A rule does not apply as written.", status.lapses[0] + more, "", "", "", "$warning")
    if status.audit_loss:
        yield Banner("The log is incomplete.", status.audit_loss, "", "", "", "$warning")
    if status.untrusted:
        wants = f"This project wants {counted(len(status.untrusted.changes), 'change')}."
        yield Banner(wants, "None applies until you trust it.", "t", "review", "app.trust", "$warning")


def _of_other_prompts(context: Context) -> Iterator[Banner]:
    if context.missed:
        channel, prompt = context.missed[0].channel, context.missed[0].prompt
        place = f" in {project_name(channel.locations.project)}" if context.projects.serves_all else ""
        headline, dismiss_key = f"Timed out{place}:", "" if context.destructive else "i"
        if prompt.rule and not needs_reading(prompt):
            rule = f"{prompt.action} {prompt.rule}"
            yield Banner(
                headline, rule, "^g", "grant", "app.grant_missed", "$warning", dismiss_key, whole=True
            )
        else:
            key, asked = "^g" if prompt.rule else "", summary(prompt, context.locations.home)
            yield Banner(headline, asked, key, "grant…", "app.grant_missed", "$warning", dismiss_key)
    for project, problem in context.projects.problems.items():
        if project in context.projects.waiting:
            yield Banner(f"{project_name(project)} cannot be joined.", problem, "", "", "", "$warning")
    if elsewhere := context.projects.unserved(context.locations.project):
        headline = (
            f"{counted(sum(elsewhere.values()), 'prompt')} in {', '.join(map(project_name, elsewhere))}."
        )
        yield Banner(headline, "", "P", "go there", "app.sessions", "$secondary")


def current_banners(context: Context) -> Iterator[Banner]:
    link = context.link
    if link.state is LinkState.LOST:
        text = link.error or "Agents' tools refuse until it is back. Reconnecting…"
        yield Banner("The session is gone.", text, "c", "retry now", "app.connect")
    elif link.state is LinkState.STOPPED and context.projects.serves_all:
        if not context.projects.waiting:
            yield Banner(
                "No session runs yet.", "The panel joins each one that starts.", "", "", "", "$primary"
            )
    elif link.state is LinkState.STOPPED:
        text = "The panel joins the next one that starts."
        yield Banner("The session was stopped.", text, "c", "start one", "app.connect", "$warning")
    elif link.replaced:
        text = "This is a new one: the old one's commands and session grants are gone."
        yield Banner("The session died.", text, "c", "dismiss", "app.connect", "$warning")
    if link.status:
        yield from _of_status(link.status)
    if outliving := [command for command in link.live.commands if command.outlived]:
        headline = f"Access outlives its rule in {counted(len(outliving), 'command')}."
        yield Banner(headline, outliving[0].outlived[0], "x", "stop…", "app.outlived", "$warning")
    if change := context.destructive:
        headline = f"{counted(change.counts.destroyed, 'file')} deleted or overwritten."
        yield Banner(headline, change.command, "z", "undo…", "app.undo_change", "$warning", dismiss_key="i")
    yield from _of_other_prompts(context)
    if ports := on_offer(context):
        headline = f"A server listens on port {ports[0]}."
        text = "Your browser cannot reach it." + (f" {len(ports) - 1} more after this." if ports[1:] else "")
        dismiss_key = "" if context.missed or context.destructive else "i"
        yield Banner(headline, text, "w", "publish", "app.servers", "$primary", dismiss_key)
    if context.prompt_count and context.no_prompt_showing.is_set():
        waiting = f"The agent waits on {counted(context.prompt_count, 'prompt')}."
        yield Banner(waiting, "", "p", "answer", "app.prompts", "$warning")


class Banners(Widget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.banners: list[Banner] = []

    def on_mount(self) -> None:
        link = self.context.link
        for signal in (
            link.changed,
            link.live_changed,
            self.context.prompts_changed,
            self.context.projects.changed,
        ):
            signal.subscribe(self, self.update)
        self.update(None)

    def update(self, _: None) -> None:
        banners = list(current_banners(self.context))
        self.display = bool(banners)
        if banners != self.banners:
            self.banners = banners
            self.refresh(layout=True)

    def _lines(self, width: int) -> list[tuple[Content, Banner]]:
        most = max(2, self.app.size.height // 4 // max(1, len(self.banners)))
        return [
            (line, banner)
            for banner in self.banners
            for line in banner.lines(width, most, self.context.short)
        ]

    @property
    def is_in_view(self) -> bool:
        return is_in_view(self, len(self._lines(self.size.width)))

    async def on_click(self, event: Click) -> None:
        lines = self._lines(self.size.width)
        if event.y < len(lines) and lines[event.y][1].action:
            await self.run_action(lines[event.y][1].action)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render_line(self, y: int) -> Strip:
        lines = self._lines(self.size.width)
        return draw(lines[y][0] if y < len(lines) else BLANK, self.size.width, self.visual_style)
