"""`sandgate status`. What needs attention comes last, where the eye is when the output stops."""

import time
from itertools import groupby

from sandbox_core.policy.text import visible
from sandbox_core.protocol.replies import BackendInfo, RuleInfo, Status
from sandbox_core.wording import credentials
from sandbox_core.wording.settings import network_in_force

from ...text import counted, from_home, width
from ..arguments import locations_of
from ..exit_status import FAILED
from ..output import Output
from ..state import current_status
from ..syntax import parse

_HEADLINES = {
    "on": ("The sandbox is on", "bold green"),
    "off": ("The sandbox is OFF", "bold red"),
    "locked": ("The sandbox is locked: everything is denied", "bold red"),
    "broken": ("The config is broken: nothing runs", "bold red"),
}
_OPEN_HOME = ("The sandbox is on, but YOUR HOME FOLDER IS OPEN", "bold red")
_WIDEST_RULE = 40


def main(args: list[str]) -> int:
    options = parse("status", args)
    status = current_status(locations_of(options), options.flags)
    output = Output()
    if options.json:
        output.json(status.model_dump(), indent=2)
    else:
        _Report(output, status).show(options.all)
    return FAILED if status.state == "broken" else 0


class _Report:
    def __init__(self, output: Output, status: Status) -> None:
        self._output = output
        self._status = status

    def show(self, everything: bool) -> None:
        status, output = self._status, self._output
        output.line(_OPEN_HOME if status.open_home else _HEADLINES[status.state])
        self._field("project", self._short(status.project))
        if status.state != "broken":
            self._settings()
        self._field(
            "session", f"process {status.pid}" if status.pid else "none; the first command starts one"
        )
        for agent in status.agents:
            state = (
                "DETACHED" if agent.detached else agent.level.long_name if agent.confined else "NO SANDBOX"
            )
            facts = [f"{agent.name} (process {agent.pid})", state, *status.own_choices(agent)]
            self._field("agent", ", ".join(facts))
            for gap in agent.gaps:
                self._field("", f"Not covered: {gap}")
        files = [self._short(file.path) for file in status.config_files if file.exists]
        for index, file in enumerate(files or ["no file yet, so the defaults apply"]):
            self._field("" if index else "config", file)
        if status.rules:
            output.heading("Rules")
            self._rules(status.rules)
        self._credentials()
        if status.runtime:
            output.heading("Runtime access, for the shell")
            if everything:
                self._rules(status.runtime)
            else:
                summary = (
                    f"{counted(len(status.runtime), 'path')} of the OS and your tools; --all lists them."
                )
                output.field("  ", summary, "dim")
        self._attention()

    def _settings(self) -> None:
        status = self._status
        ceiling = f" (ceiling: {status.ceiling.long_name})" if status.ceiling != "yolo" else ""
        self._field("level", status.level.long_name + ceiling)
        reviewed = "" if status.reviewer == "user" else ", reviewed by a model first"
        self._field("approval", status.approval + reviewed)
        self._field("network", network_in_force(status))
        if status.sandbox:
            self._field("sandbox", status.sandbox)
        if status.backend:
            self._backend(status.backend)

    def _backend(self, backend: BackendInfo) -> None:
        holds = f"; holds {', '.join(backend.holds)}" if backend.holds else ""
        self._field("backend", backend.name + holds)
        for label, text in backend.details.items():
            self._field("", f"{label}: {text}", "dim")

    def _rules(self, rules: list[RuleInfo]) -> None:
        names = list(dict.fromkeys(rule.list for rule in rules))
        texts = (width(visible(self._short(rule.text))) for rule in rules)
        column = max((columns for columns in texts if columns <= _WIDEST_RULE), default=0)
        ordered = sorted(rules, key=lambda rule: names.index(rule.list))
        for name, group in groupby(ordered, lambda rule: rule.list):
            self._output.line("  ", (name, "red" if name.startswith("den") else "green"))
            for rule in group:
                text = visible(self._short(rule.text))
                origin = " · ".join(filter(None, (self._source(rule.source), rule.note)))
                self._output.line("    ", text, " " * max(column - width(text), 0), ("  " + origin, "dim"))

    def _credentials(self) -> None:
        if self._status.credentials:
            self._output.heading("Credentials, kept outside the sandbox")
        for info in self._status.credentials:
            self._output.line("  ", (visible(info.name), "red" if info.revoked else "green"))
            self._output.field("    for   ", visible(credentials.places(info)))
            self._output.field("    when  ", credentials.state(info, time.time()))
            self._output.field("    id    ", visible(info.id), "dim")

    def _attention(self) -> None:
        status, backend = self._status, self._status.backend
        errors = [status.locked, status.problem and status.problem.message, backend and backend.problem]
        if status.problem and status.state != "broken":
            errors.append("Until that is fixed, the last good policy applies.")
        warnings = [*status.warnings, *(backend.weaknesses if backend else ())]
        if status.prompts:
            warnings.append(f"{counted(status.prompts, 'prompt')} waiting. Run `sandgate` to answer.")
        if any(errors) or warnings:
            self._output.heading("Needs attention")
        for warning in warnings:
            self._output.field("  ! ", visible(warning), label_style="bold yellow")
        for error in filter(None, errors):
            self._output.field("  ✗ ", str(error), label_style="bold red")

    def _field(self, label: str, text: str, style: str = "") -> None:
        self._output.field(f"  {label:<10}", visible(text), style)

    def _short(self, path: str) -> str:
        return from_home(path, self._status.home)

    def _source(self, source: str) -> str:
        return self._short(source.removeprefix(self._status.project + "/"))
