"""`/sandbox`."""

import difflib

from ....backends.containers import TOGGLES
from ....backends.registry import CONTAINER
from ....backends.select import probe_all
from ....config.flag_table import LEVELS
from ....errors import UsageError
from ....policy.types import FLAG, Level, NetworkMode
from ....protocol.requests import BackendAction, Reload, Switch, Trust
from .. import reports
from ..context import PiContext
from ..screens import MenuChoice, Screen, Text, Words, paragraph, say
from . import changes, path_menus

LEVEL_HELP = {
    Level.READ: "read the project, write nothing",
    Level.WRITE: "read and write the project",
    Level.YOLO: "no sandbox",
}
SUBCOMMANDS = {
    "status": "the state, the rules and their sources",
    **{level.value: about for level, about in LEVEL_HELP.items()},
    "on": "switch the sandbox on for this session",
    "off": "switch it off for this session",
    "changes": "what each command changed",
    "undo": "put back the files that a command changed",
    "add": "allow a path",
    "remove": "take a path back",
    "edit": "edit a config file",
    "user-shell": "whether ! commands are sandboxed",
    "reload": "read the config files again",
    "trust": "review what the project's config widens",
    "doctor": "check that the sandbox works",
    "network": "switch the network on or off",
    "cwd": f"{CONTAINER.name}: mount the project",
    "skills": f"{CONTAINER.name}: mount the skills",
    "ssh": f"{CONTAINER.name}: forward the SSH agent",
    "stop": f"{CONTAINER.name}: stop the container",
    "restart": f"{CONTAINER.name}: restart the container",
    "rebuild": f"{CONTAINER.name}: rebuild the image",
    "prune": f"{CONTAINER.name}: remove stopped containers",
}
_MENU = ("menu",)


def converse(context: PiContext, words: Words) -> Screen:
    match words:
        case [] | ["menu"]:
            return _menu(context)
        case ["status", *origin]:
            return Screen(
                "Sandgate", reports.full_status(context), back=_MENU if origin == ["menu"] else None
            )
        case ["on" | "off" as state]:
            return switch(context, enabled=state == "on")
        case ["level"]:
            choices = [MenuChoice(f"{level:<5} {about}", (level,)) for level, about in LEVEL_HELP.items()]
            return Screen("Level for this pi", choices=choices, back=_MENU)
        case [level] | ["level", level] if level in LEVELS:
            return switch(context, level=Level(level))
        case ["settings"]:
            return _settings(context)
        case ["changes", *rest]:
            return changes.show(context, rest)
        case ["undo", *rest]:
            return changes.undo(context, rest)
        case ["add", *rest]:
            return path_menus.add(context, rest)
        case ["remove", *rest]:
            return path_menus.remove(context, rest)
        case ["edit", *rest]:
            return path_menus.edit(context, rest)
        case ["user-shell", "on" | "off" as state]:
            saved = context.save({("sandboxUserShell",): state == "on"})
            return say(f"! commands now run {'in' if state == 'on' else 'outside'} the sandbox. {saved}")
        case ["reload"]:
            return _reload(context)
        case ["trust", *digest]:
            return _trust(context, digest)
        case ["doctor"]:
            return doctor(context)
        case ["stop" | "restart" | "rebuild" | "prune" as action]:
            _require_container(context, action)
            return say(context.ask(BackendAction(action=action)).message)
        case [toggle, "on" | "off" as state] if toggle in TOGGLES:
            return _toggle(context, toggle, state == "on")
        case [toggle, *_] if toggle in TOGGLES or toggle == "user-shell":
            raise UsageError(f"Type /sandbox {toggle} on, or /sandbox {toggle} off.")
    if words[0] in SUBCOMMANDS:
        raise UsageError(f"/sandbox {words[0]} takes nothing after it.")
    near = difflib.get_close_matches(words[0], [*SUBCOMMANDS, *LEVELS], n=1)
    advice = f"Did you mean {near[0]}?" if near else f"It takes {', '.join(SUBCOMMANDS)}."
    raise UsageError(f"/sandbox does not know {words[0]!r}. {advice}")


def switch(
    context: PiContext, *, enabled: bool | None = None, level: Level | None = None, sandbox: str | None = None
) -> Screen:
    context.ask(Switch(enabled=enabled, level=level, sandbox=sandbox))
    status = context.status()
    if troubles := reports.troubles(status):
        return say("\n".join(troubles), "error")
    if not status.enabled:
        return say("The sandbox is off for this session. /sandbox on brings it back.", "warning")
    if status.level is Level.YOLO:
        return say("The level is yolo, so nothing is sandboxed. /sandbox w brings it back.", "warning")
    name = f"The sandbox {status.sandbox}" if status.sandbox else "The sandbox"
    return say(f"{name} is on, at level {status.level} ({status.level.long_name}).")


def doctor(context: PiContext) -> Screen:
    status = context.status()
    lines = reports.summary(status)
    if _in_container(context):
        lines += [Text(""), *paragraph(context.ask(BackendAction(action="doctor")).message)]
        return Screen("Doctor", lines)
    for name, checks in probe_all(context.locations, context.policy.backend, context.policy).items():
        if status.backend and not status.backend.problem and name != status.backend.name:
            continue
        lines += [Text(""), Text(name, "accent")]
        for check in checks:
            if check.passed:
                lines.append(Text(f"  ✓ {check.name}: {check.detail}", "success"))
            else:
                lines += paragraph(
                    f"✗ {check.name}: {check.detail}", "error" if check.required else "warning", "  "
                )
                lines += paragraph(check.fix, indent="    ")
    return Screen("Doctor", lines)


def _menu(context: PiContext) -> Screen:
    status = context.status()
    choices = [
        MenuChoice("Show status", ("status", "menu")),
        MenuChoice("Switch off (this session)", ("off",))
        if status.enabled
        else MenuChoice("Switch on (this session)", ("on",)),
        MenuChoice("Level…", ("level",)),
        MenuChoice("Settings…", ("settings",)),
        MenuChoice("Reload config from disk", ("reload",)),
    ]
    if status.untrusted:
        choices.append(MenuChoice("Review what this project asks for…", ("trust",)))
    actions = status.backend.actions if status.backend else {}
    choices += [MenuChoice(about, (action,)) for action, about in actions.items() if action in SUBCOMMANDS]
    return Screen("Sandgate", reports.summary(status), choices=choices)


def _settings(context: PiContext) -> Screen:
    choices = [
        MenuChoice("Add read path", ("add", "read")),
        MenuChoice("Add write path", ("add", "write")),
        MenuChoice("Remove a path", ("remove",)),
        MenuChoice("Edit config", ("edit",)),
        MenuChoice("Run ! commands outside the sandbox", ("user-shell", "off"))
        if context.status().sandbox_user_shell
        else MenuChoice("Run ! commands in the sandbox", ("user-shell", "on")),
    ]
    return Screen("Settings", choices=choices, back=_MENU)


def _reload(context: PiContext) -> Screen:
    status = context.status()
    if status.problem:
        kept = (
            "Nothing runs until it is fixed." if status.state == "broken" else "The last good config applies."
        )
        return say(f"{status.problem.message}\n{kept}", "error")
    changes = context.ask(Reload()).changes
    waiting = ["Some of the project's entries wait for /sandbox trust."] if status.untrusted else []
    return say("\n".join([*(changes or ["The config is up to date."]), *waiting]))


def _trust(context: PiContext, digest: Words) -> Screen:
    untrusted = context.status().untrusted
    if untrusted is None:
        return say("Nothing in this project's config waits for your trust.")
    if list(digest) == [untrusted.digest]:
        context.ask(Trust(digest=untrusted.digest))
        return say("The project's config now applies in full.")
    return Screen(
        "This project's config asks for more than your own gives",
        [Text(f"{mark} {change}", "warning") for mark, change in untrusted.diff()],
        choices=[MenuChoice("Not now", _MENU), MenuChoice("Trust it", ("trust", untrusted.digest))],
    )


def _in_container(context: PiContext) -> bool:
    return context.policy.backend.kind.in_container


def _require_container(context: PiContext, subcommand: str) -> None:
    if not _in_container(context):
        raise UsageError(
            f"/sandbox {subcommand} is for containers. Start pi with --backend {CONTAINER.name} to use one."
        )


def _toggle(context: PiContext, name: str, on: bool) -> Screen:
    if name == "network" and not _in_container(context):
        saved = context.save({("network", "mode"): NetworkMode.ASK if on else NetworkMode.OFF})
        return say(f"Hosts that are not listed {'now ask' if on else 'are now refused'}. {saved}")
    _require_container(context, name)
    toggle = TOGGLES[name]
    saved = context.save({toggle.key_path: on})
    if context.policy.source_of(".".join(toggle.key_path)) == FLAG:
        return say(
            f"{saved} A flag sets it for this pi, so that applies once pi starts without it.", "warning"
        )
    return say(f"{toggle.sentence(on)} {saved}")
