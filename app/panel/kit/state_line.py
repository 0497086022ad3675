"""The line that always says whether the agent is confined."""

from textual.content import Content
from textual.widget import Widget

from sandbox_core.policy.types import Level
from sandbox_core.protocol.replies import Status
from sandbox_core.wording.settings import network_in_force

from ...text import counted
from ..state.channel import project_name
from ..state.context import Context
from ..state.link import LinkState
from .text import BLANK, clip, dim, label, safe, spread

LEVEL_WORDS = {Level.READ: "read-only", Level.WRITE: "write", Level.YOLO: "yolo"}
_LINK_WORDS = {LinkState.STARTING: "starting…", LinkState.LOST: "NO SESSION", LinkState.STOPPED: "stopped"}


def alarm(status: Status | None) -> str:
    """Why commands run outside the sandbox, in a word or two, if they do."""
    if status is None or status.state in ("locked", "broken"):
        return ""
    if status.state == "off" or status.level is Level.YOLO:
        return "SANDBOX OFF"
    return "AGENT UNCONFINED" if any(agent.detached or not agent.confined for agent in status.agents) else ""


class StateLine(Widget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def on_mount(self) -> None:
        context = self.context
        for signal in (context.link.changed, context.prompts_changed, context.projects.changed):
            signal.subscribe(self, self._update, immediate=True)
        self._update(None)

    def _update(self, _: None) -> None:
        link = self.context.link
        self.set_class(bool(alarm(link.status)) or link.state is LinkState.LOST, "-alarm")
        self.refresh()

    async def on_click(self) -> None:
        await self.app.run_action("prompts")

    def _badges(self, width: int) -> Content:
        """The most urgent first, and as many as leave room for the state."""
        context, badges = self.context, BLANK
        elsewhere = sum(context.projects.unserved(context.locations.project).values())
        for count, words, colour in (
            (context.prompt_count, "waiting", "$warning"),
            (len(context.missed), "timed out", "$error"),
            (elsewhere, "elsewhere", "$secondary"),
        ):
            badge = label(f"{count:,} {words}", colour)
            if count and not badges:
                badges = badge
            elif count and badges.cell_length + badge.cell_length + 18 < width:
                badges += badge.pad_left(1)
        return badges

    def render(self) -> Content:
        link, width = self.context.link, self.size.width
        waiting = self._badges(width)
        status = link.status
        if status is None:
            is_idle = self.context.projects.serves_all and link.state is LinkState.STOPPED
            words = "no session" if is_idle else _LINK_WORDS[link.state]
            return spread(safe(f"○ {words}", "bold"), waiting, width)
        if words := alarm(status):
            return spread(safe(f"▲ {words} · {LEVEL_WORDS[status.level]}", "bold"), waiting, width)
        if status.state != "on":
            state = safe(f"■ {status.state}", "bold $error")
        elif status.backend and status.backend.problem:
            state = safe("■ blocked", "bold $error")
        else:
            state = safe("● on", "bold $success")
        parts = [state, safe(LEVEL_WORDS[status.level]), safe(counted(status.write_paths, "write path"))]
        extras = [
            status.sandbox,
            f"network {network_in_force(status)}",
            status.backend and status.backend.name,
        ]
        line = dim(" · ").join(parts)
        if line.cell_length + waiting.cell_length >= width:
            line = dim(" · ").join([*parts[:2], safe(counted(status.write_paths, "path"))])
        if line.cell_length + waiting.cell_length >= width:
            line = dim(" · ").join(parts[:2])
        name, projects = safe(project_name(status.project), "$primary"), self.context.projects
        if projects.serves_all and (others := len(projects.waiting) - 1) > 0:
            name += dim(f" +{others}")
        right = waiting or clip(name, width - line.cell_length - 2)
        for extra in filter(None, extras):
            longer = line + dim(f" · {extra}")
            if longer.cell_length + right.cell_length + 2 <= width:
                line = longer
        return spread(line, right, width)
