"""One command's writes to projects' config files.

git may make them unasked, since the baseline keeps them from loosening anything. Any program can pass
for git, so the name only keeps a well-meaning agent from editing its own rules.
"""

from dataclasses import replace

from ...config.store import ConfigStore
from ...errors import SandgateError
from ...faults import logged
from ...locations import Locations
from ...policy.decide import decide
from ...policy.model import Policy
from ...policy.project_files import configured_folder, leads_to_config
from ...policy.scratch import is_scratch
from ...policy.types import Action, Outcome, Request

_WAITS = "git changed the project's config. What that loosens waits for the user: `sandgate trust` shows it."


class ConfigWrites:
    def __init__(self, locations: Locations) -> None:
        self._locations = locations
        self._roots: set[str] = set()
        self._own_changed = False

    def prepared(self, policy: Policy, request: Request, program: str | None) -> Request:
        """The request to decide. If it may change a config, that config's baseline is saved first."""
        path = request.target
        if request.action is not Action.WRITE or request.subtree or request.checkout:
            return request
        root = policy.files.host.project_configs.get(path) or configured_folder(path)
        if not (leads_to_config(path) if request.folder else root) or is_scratch(policy.private_temp, path):
            return request
        by_git = replace(request, checkout=True) if program == "git" and request.by_shell else request
        if root is None or decide(policy, by_git).outcome is Outcome.DENY:
            return by_git
        with logged("saving a config's baseline", SandgateError):
            if ConfigStore(self._locations.at(root)).before_inside_write():
                self._roots.add(root)
                self._own_changed |= root == self._locations.project
                return by_git
        return request

    def notes(self) -> list[str]:
        """For the command's footer."""
        return [_WAITS] if self._own_changed and ConfigStore(self._locations).untrusted() else []

    def finish(self) -> None:
        roots, self._roots = self._roots, set()
        for root in list(roots):
            with logged("saving a config's baseline", SandgateError):
                ConfigStore(self._locations.at(root)).after_inside_writes()
