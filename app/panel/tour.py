"""The panel with a guide on top, for `sandgate demo`. Each step runs a real command."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from sandbox_core.locations import Locations

from .application import Panel
from .kit.sheet import Card, Row
from .kit.text import dim, safe
from .state.key_delay import KEY_DELAY_SECONDS
from .state.link import LinkState


@dataclass(frozen=True)
class TourStep:
    text: str
    command: str = ""
    tab: int = 3
    # Shown below the step's prompt.
    aside: str = ""


STEPS = [
    TourStep(
        "That command was held at the very read, and went on with your answer. Nothing was run twice.",
        "echo started; cat ~/recipes/*.txt",
        aside="A real command reached outside its project, and is held. Press s, then Enter.",
    ),
    TourStep(
        "One answer settled all three. Press u to take it back, and U to give it again.",
        "for day in mon tue wed; do cat ~/orders/$day/list.txt & done; wait",
        aside="Three wait. Press c for one rule that covers them, then s and Enter.",
    ),
    TourStep("Work inside the project never asks.", "echo 'Sells pancakes.' >> README.md; cat README.md"),
    TourStep("The config denies .env, so this is refused without a prompt.", "cat .env"),
    TourStep(
        "Protected paths ask even inside the project.",
        "echo 'ls' > .envrc",
        aside="Press Escape to refuse, or m to refuse with a line for the agent.",
    ),
    TourStep(
        "Deleting inside the project is allowed, but it can be undone. Press z to get the files back, "
        "or h to see what each command changed.",
        "rm -rf menu; ls",
    ),
    TourStep(
        "Activity lists each command. Pick one with ↑: Enter opens it, and g grants its refusal.", tab=1
    ),
    TourStep("Settings edits each rule. That is all: press q, and run “sandgate pi” in a project.", tab=2),
]


class Guide(Card):
    async def on_click(self) -> None:
        await self.run_action("app.next_step")


class TourPanel(Panel):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+n", "next_step", show=False)]

    def __init__(self, locations: Locations, key_delay_seconds: float = KEY_DELAY_SECONDS) -> None:
        self.guide = Guide("Tour", classes="-guide")
        self.step = -1
        super().__init__(locations, key_delay_seconds=key_delay_seconds)
        self._aside = self.presenter.screen.aside.add_class("-guide")
        self._aside.border_title = self.guide.border_title

    def extras(self) -> list[Widget]:
        return [self.guide]

    def on_mount(self) -> None:
        self.context.link.changed.subscribe(self, self._begin)

    async def _begin(self, _: None) -> None:
        if self.step < 0 and self.context.link.state is LinkState.CONNECTED:
            await self.action_next_step()

    async def action_next_step(self) -> None:
        if self.step + 1 == len(STEPS) or self.screen is not self.main:
            return
        self.step += 1
        step, runner = STEPS[self.step], self.main.try_it.runner
        last = self.step + 1 == len(STEPS)
        onward = safe("q" if last else "ctrl+n", "bold $primary") + dim(" quit" if last else " next")
        self.guide.show([Row(safe(step.text), tail=onward)], f"{self.step + 1} of {len(STEPS)}")
        self._aside.show([Row(safe(step.aside))] if step.aside else [])
        await self.main.action_tab(step.tab)
        if step.command:
            self.main.set_focus(self.main.try_it)
            runner.stop()
            runner.start(step.command)
