"""The line that always says whether the agent is confined."""

from textual.content import Content
from textual.widget import Widget

from sandbox_core.policy.types import Level
from sandbox_core.protocol.replies import Status

from ...text import counted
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
        for signal in (self.context.link.changed, self.context.prompts_changed):
            signal.subscribe(self, self._update, immediate=True)
        self._update(None)

    def _update(self, _: None) -> None:
        link = self.context.link
        self.set_class(bool(alarm(link.status)) or link.state is LinkState.LOST, "-alarm")
        self.refresh()

    async def on_click(self) -> None:
        await self.app.run_action("prompts")

    def render(self) -> Content:
        link, width = self.context.link, self.size.width
        count = self.context.prompt_count
        waiting = label(f"{count:,} waiting", "$warning") if count else BLANK
        status = link.status
        if status is None:
            return spread(safe(f"○ {_LINK_WORDS[link.state]}", "bold"), waiting, width)
        if words := alarm(status):
            return spread(safe(f"▲ {words} · {LEVEL_WORDS[status.level]}", "bold"), waiting, width)
        if status.state != "on":
            state = safe(f"■ {status.state}", "bold $error")
        elif status.backend and status.backend.problem:
            state = safe("■ blocked", "bold $error")
        else:
            state = safe("● on", "bold $success")
        parts = [state, safe(LEVEL_WORDS[status.level]), safe(counted(status.write_paths, "write path"))]
        extras = [status.sandbox, f"network {status.network}", status.backend and status.backend.name]
        line = dim(" · ").join(parts)
        if line.cell_length + waiting.cell_length >= width:
            line = dim(" · ").join([*parts[:2], safe(counted(status.write_paths, "path"))])
        right = waiting or clip(
            safe(status.project.rpartition("/")[2], "$primary"), width - line.cell_length - 2
        )
        for extra in filter(None, extras):
            longer = line + dim(f" · {extra}")
            if longer.cell_length + right.cell_length + 2 <= width:
                line = longer
        return spread(line, right, width)
