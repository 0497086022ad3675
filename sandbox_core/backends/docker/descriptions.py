"""What the agent and the user are told about the container."""

import os

from ...policy.model import Policy
from ...policy.types import Level
from .mounts import HOME, SKILLS, TEMP, WORKSPACE


def agent_notes(policy: Policy) -> list[str]:
    settings = policy.backend.container
    notes = [
        "bash and the file tools run in a Linux container, not on the user's machine. "
        f"The working folder there is {WORKSPACE}, the home folder {HOME} and the temp folder {TEMP}.",
        f"The file tools take {policy.project} to mean {WORKSPACE}. In commands, write {WORKSPACE} "
        "or relative paths.",
    ]
    if settings.mount_cwd:
        state = "read-only" if policy.level is Level.READ else "and changes to it are real"
        notes.append(f"{WORKSPACE} is the user's project, {state}. The rest of their files are not there.")
    else:
        notes.append(
            f"The user's project is not mounted: {WORKSPACE} is the container's own, and what you write "
            "there does not reach their machine. They can mount it with `/sandbox cwd on`."
        )
    if settings.mount_skills:
        notes.append(f"Skills are at {SKILLS}/NAME, read-only.")
    if settings.network:
        notes.append(
            "The network is reached through the proxy that HTTPS_PROXY names, which may ask the user."
        )
    else:
        notes.append("There is no network. The user can switch it on with `/sandbox network on`.")
    if settings.mount_ssh:
        notes.append("The user's SSH agent is forwarded.")
    return notes


def sharing_weaknesses(policy: Policy, running: list[Policy]) -> list[str]:
    settings, found = policy.backend.container, []
    if settings.mount_cwd and any(
        (other.level, other.sandbox_name) != (policy.level, policy.sandbox_name) for other in running
    ):
        found.append(
            "Commands with other rules run in the same container, and yours could borrow their access."
        )
    if settings.mount_skills and policy.files.deny_read.rules:
        found.append(
            "A denied file that the host adds to a skill is open to commands that are already running."
        )
    return found


def bind_weaknesses(policy: Policy, why: str) -> list[str]:
    """What is left open when the project is bound, with a mount over each restricted thing in it."""
    found = [
        f"The project is bound, and only what exists in it when a command starts is restricted. {why}",
        "A denied file that the host creates or replaces is open to commands that are already running.",
    ]
    if policy.level is not Level.READ:
        denials = dict.fromkeys(rule.text for rule in (*policy.files.deny_write, *policy.files.deny_read))
        watched = (".pi/sandbox.json", ".pi/extensions", ".mcp.json", ".envrc", ".git")
        missing = [name for name in watched if not os.path.lexists(os.path.join(policy.project, name))]
        if os.path.isdir(os.path.join(policy.project, ".pi")):
            missing = [name for name in missing if not name.startswith(".pi/")]
        examples = f", such as {', '.join(missing)}," if missing else ""
        found.append(
            f"A command can create a protected path that is missing{examples} and replace one that is "
            "a symlink, without a prompt. What it puts there may later run outside the sandbox."
        )
        if denials:
            found.append(f"A command can create a new file that matches {', '.join(denials)}.")
    return found
