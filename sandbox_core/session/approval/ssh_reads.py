"""What OpenSSH's programs get of the user's files without a prompt: the public ones, and never a private key.

They open a key's file before they turn to the agent, so asking would invite the user to give it away.
"""

import contextlib
import os
from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...host import ssh_files
from ...policy.model import Policy
from ...policy.patterns import as_entry, within
from ...policy.types import BUILT_IN, Action, Decision, Ground, Outcome, Quiet, Request

PROGRAMS = ("ssh", "ssh-keygen", "ssh-add")
_MAX_NAMED = 3
_PUBLIC = "ssh may read its settings, known hosts and public keys."
_PRIVATE = "It is a private key, so ssh sees it as absent and turns to the user's agent."


class SshReads:
    """For one command."""

    def __init__(self) -> None:
        self._withheld: dict[str, None] = {}
        self._reached_a_key = False

    def adjusted(self, policy: Policy, request: Request, decision: Decision, program: str | None) -> Decision:
        self._reached_a_key |= request.action is Action.CREDENTIAL and request.target.startswith("ssh:")
        if program not in PROGRAMS or request.action is not Action.READ:
            return decision
        if decision.quiet or decision.ground not in (Ground.DEFAULT, Ground.SECRET):
            return decision
        path, config = request.target, ssh_files.UserConfig(policy)
        text = None if request.folder else ssh_files.text_of(path)
        if text and ssh_files.has_private_key(text):
            self._withheld[path] = None
            return replace(decision, quiet=Quiet.ABSENT, reason=_PRIVATE)
        if decision.ground is Ground.SECRET and not within(path, os.path.realpath(config.folder)):
            return decision
        if request.folder:
            public = path in config.listed_folders
        elif text is None:
            public = False
        else:
            public = ssh_files.has_only_public_keys(text) or (
                path in config.files and not ssh_files.has_password(text)
            )
        return (
            Decision(Outcome.ALLOW, "ssh's files", BUILT_IN, _PUBLIC, Ground.ALLOWED) if public else decision
        )

    def notes(self, policy: Policy, env: Mapping[str, str]) -> Iterator[str]:
        """For a command that failed: why the keys that ssh looked for were of no use."""
        if not self._withheld or self._reached_a_key:
            return
        from ...keys.ssh_agents import Agents

        with contextlib.closing(Agents(policy, env, ssh_files.UserConfig(policy))) as agents:
            loaded = agents.keys()
            if missing := agents.missing():
                yield missing
        for path in list(self._withheld)[:_MAX_NAMED]:
            name, key = as_entry(path, project=policy.project, home=policy.home), _public_half(path)
            if key is None:
                yield (
                    f"The key {name} stays closed, and ssh needs {name}.pub to find it in an agent."
                    f" The user can run: ssh-keygen -yf {name} > {name}.pub; ssh-add {name}"
                )
            elif key not in loaded:
                yield f"The key {name} stays closed, and no agent has it. The user can run: ssh-add {name}"


def _public_half(path: str) -> bytes | None:
    try:
        return b64decode((ssh_files.text_of(f"{path}.pub") or "").split()[1])
    except (IndexError, ValueError):
        return None
