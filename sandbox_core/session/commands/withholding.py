"""What one command does not get of the user's variables and settings, for its footer."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping

from ...host.environment import is_denied, is_masked, is_withheld
from ...host.requests import path_request
from ...host.settings_files import copy_for
from ...host.settings_formats import Settings
from ...host.tool_runs import named_tools
from ...host.toolchain_setup import Setup
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.patterns import as_entry
from ...policy.quiet import is_stripped
from ...policy.types import Action
from ...wording import withheld

# Where no gate stands in for a file, these tools can be sent to a copy.
_COPIES = {
    "NPM_CONFIG_USERCONFIG": ("~/.npmrc",),
    "PIP_CONFIG_FILE": ("~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf"),
    "GOENV": ("~/.config/go/env",),
}
_GH_LOGINS = "/gh/hosts.yml"
_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN")
_NO_COPY = "it may hold credentials, and this backend cannot show a copy without them"


class Withholding:
    def __init__(self, policy: Policy, env: Mapping[str, str], line: str, gated: bool) -> None:
        self._policy, self._env, self._line, self._gated = policy, env, line, gated
        self._copied: set[str] = set()

    def copies(self) -> dict[str, str]:
        """Variables that lead to copies of the settings that are hidden."""
        made = {}
        for variable, usual in () if self._gated else _COPIES.items():
            names = [name for name in self._env if name.upper() == variable] or [variable]
            places = [self._env[names[0]]] if names[0] in self._env else map(self._expanded, usual)
            for path in list(self._hidden(places))[:1]:
                with contextlib.suppress(OSError, ValueError):  # The footer says so.
                    made.update(dict.fromkeys(names, self._copy(self._read(path).text)))
                    self._copied.add(path)
        return made

    def account(self, opened: Iterable[str], failed: bool, config: str) -> Iterator[str]:
        """`opened` has the files that the gate stood in for. One that was lost whole is always named."""
        for path in self._hidden(opened if self._gated else self._sought()):
            try:
                if not self._gated and path not in self._copied:
                    self._read(path)
                    yield withheld.unapplied_settings(self._short(path), _NO_COPY)
                elif path.endswith(_GH_LOGINS):
                    if failed and not self._has_any(_GH_TOKENS):
                        yield withheld.no_login_for_gh(self._short(config))
                elif self._read(path).withheld and failed:
                    yield withheld.stripped_settings(self._short(path))
            except ValueError as error:
                yield withheld.unapplied_settings(self._short(path), str(error))
            except OSError:
                continue  # The tool could not have read it outside either.
        names = [
            name for name, value in self._env.items() if failed and is_withheld(self._policy, name, value)
        ]
        masked = [name for name in names if is_masked(self._policy, name)]
        names = [name for name in names if name not in masked]
        if masked and self._policy.backend.kind.in_container:
            yield withheld.unmasked_in_container(masked)
        if denied := [name for name in names if is_denied(self._policy, name)]:
            yield withheld.denied_variables(denied)
        if names := [name for name in names if name not in denied]:
            yield withheld.variables(names, self._line, self._short(config))

    def _has_any(self, names: Iterable[str]) -> bool:
        policy, env = self._policy, self._env
        return any(is_masked(policy, it) or not is_withheld(policy, it, env[it]) for it in env.keys() & names)

    def _sought(self) -> Iterator[str]:
        for run in named_tools(self._line, self._env, self._policy.project):
            yield from Setup(run.toolchain, self._policy.home, self._env).settings_files()

    def _hidden(self, paths: Iterable[str]) -> Iterator[str]:
        for path in dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isfile(path)):
            decision = decide(self._policy, path_request(Action.READ, path))
            if not decision.allowed and is_stripped(self._policy, path, decision):
                yield path

    def _read(self, path: str) -> Settings:
        rule = self._policy.files.host.settings.match(path)
        assert rule is not None
        return copy_for(self._policy, os.open(path, os.O_RDONLY | os.O_NONBLOCK), rule.note)

    def _copy(self, text: str) -> str:
        path = f"{self._policy.private_temp}/settings-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        # Commands write here too, so what already has the name is never written through.
        with contextlib.suppress(FileExistsError), open(path, "xb") as file:
            file.write(text.encode())
        return path

    def _expanded(self, place: str) -> str:
        return self._policy.home + place[1:] if place.startswith("~") else place

    def _short(self, path: str) -> str:
        return as_entry(path, project=self._policy.project, home=self._policy.home)
