"""A user's config files, in every dialect, and the decisions that follow from them."""

import json
from pathlib import Path

from sandbox_core.config.edit.editor import ConfigEditor
from sandbox_core.config.flags import parse_flags
from sandbox_core.config.store import ConfigStore
from sandbox_core.host.requests import path_request
from sandbox_core.policy.decide import decide
from sandbox_core.policy.network_hosts import connect_request
from sandbox_core.policy.types import Action, Request

PLAYPEN_FILE = "extensions/pi-playpen/config.jsonc"


class Configs:
    def __init__(self, world):
        self.world = world
        agent, local = Path(world.locations.agent_dir), world.project / ".pi"
        self.paths = {
            "global": agent / "sandbox.json",
            "extension": agent / "extensions/sandbox.json",
            "global_permissions": agent / "permissions.json",
            "playpen": agent / PLAYPEN_FILE,
            "project": local / "sandbox.json",
            "project_permissions": local / "permissions.json",
            "project_playpen": local / PLAYPEN_FILE,
        }
        self.editor = ConfigEditor(world.locations)

    def put(self, name, content):
        """`name` is a key of `paths`, or a path. `content` is bytes, text, or a value to write as JSON."""
        path = self.paths.get(name) or self.world.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes | str):
            content = json.dumps(content, indent=2)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def store(self):
        return ConfigStore(self.world.locations)

    def policy(self, *flags, ceiling=None, grants=()):
        return self.store().policy(parse_flags(flags, ceiling), tuple(grants))

    def waiting(self):
        store = self.store()
        assert store.problem is None
        return (store.untrusted() or [[]])[0]

    def trust(self):
        store = self.store()
        store.trust(store.untrusted()[1])

    def request(self, action, target):
        if action in ("read", "write"):
            path = str(target).replace("~", str(self.world.home), 1)
            return path_request(Action(action), str(self.world.project / path), by_shell=False)
        if action == "connect":
            return connect_request(target)
        if action == "escalate":
            return Request(Action.COMMAND, target, escalated=True)
        return Request(Action(action), target)

    def decide(self, action, target, policy=None):
        return decide(policy or self.policy(), self.request(action, target))

    def outcome(self, action, target, policy=None):
        return self.decide(action, target, policy).outcome.value
