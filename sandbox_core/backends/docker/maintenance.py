"""Looking after the engine's side: checks, resource use, and leftovers. None of it needs a session."""

import threading
import time

from ...checks import Check
from ...errors import BackendError
from ...faults import logged
from ...locations import Locations
from ...policy.settings import ContainerSettings
from .container import IMAGE_LABEL, LABEL, ViewError, labels_of
from .engine import INSTALL_FIX, START_FIX, Engine, EngineDownError, json_object, one_line
from .image import BUILD_FIX, image_id
from .lifecycle import view_maker

_USAGE_SECONDS = 3
# What is in the image, and what needs it. Only the first is needed for commands to run.
_TOOLS = {
    "sh": "every command",
    "bash": "the agent's command lines and git over ssh",
    "node": "the network and the SSH agent",
    "rg": "the grep and find tools",
    "git": "",
    "curl": "",
    "jq": "",
    "fd": "",
    "ssh": "",
    "chromium": "the browser tool",
    "playwright": "the browser tool",
}
_VERSIONS = """
echo "sh it runs"
for tool; do
    if [ "$tool" = ssh ]; then flag=-V; else flag=--version; fi
    if said=$("$tool" "$flag" 2>&1); then echo "$tool $said" | head -n 1 | cut -c 1-80; fi
done
"""


def checks(locations: Locations, settings: ContainerSettings, *, tools: bool) -> list[Check]:
    """With `tools`, also try each program that the image should have."""
    try:
        engine = Engine(locations)
    except BackendError:
        return [Check("docker", False, "The `docker` program was not found.", INSTALL_FIX)]
    try:
        found = [Check("engine", True, f"Docker {engine.facts.version} answers.")]
        image = engine.inspect("image", settings.image)
    except BackendError as error:
        problem = error.problem if isinstance(error, EngineDownError) else error.message
        return [Check("engine", False, problem.strip(), START_FIX)]
    try:
        view_maker(engine, locations)
        found.append(Check("project view", True, "FUSE can check each call in a mounted project.", "", False))
    except ViewError as error:
        detail = "A mounted project is only bound, so missing names are not protected."
        found.append(Check("project view", False, detail, error.message, False))
    if image is None:
        return [*found, Check("image", False, f"{settings.image} does not exist yet.", BUILD_FIX)]
    return found + _image_checks(engine, settings, image["Id"], list(_TOOLS)[1:] if tools else [])


def _image_checks(engine: Engine, settings: ContainerSettings, image: str, tools: list[str]) -> list[Check]:
    options = ("--rm", "--init", "--network=none", "--cap-drop=ALL", "--user=1000", "--entrypoint=/bin/sh")
    limits = (f"--label={LABEL}=1", f"--memory={settings.memory}")
    try:
        done = engine.attempt("run", *options, *limits, image, "-c", _VERSIONS, "sh", *tools)
    except BackendError as error:
        return [Check("container", False, error.message, START_FIX)]
    versions = dict(line.partition(" ")[::2] for line in done.stdout.splitlines())
    if "sh" not in versions:
        return [Check("container", False, one_line(done.stderr), BUILD_FIX)]
    found = [Check("container", True, f"A container starts from {settings.image}.")]
    for tool in tools:
        lack = f"It is missing, and {_TOOLS[tool]} cannot work." if _TOOLS[tool] else "It is missing."
        fix = "" if tool in versions else BUILD_FIX
        found.append(Check(tool, tool in versions, versions.get(tool, lack), fix, required=False))
    return found


def prune(engine: Engine) -> str:
    """Remove the stopped containers that carry Sandgate's label, and the snapshots that they kept."""
    names = engine.states(f"label={LABEL}", "status=exited", "status=dead")
    # Without --force, so that one which has just been started again stays.
    removed = [name for name in names if engine.attempt("rm", "--volumes", name).returncode == 0]
    # Another session may be about to start what it has just created.
    for kind in ("container", "image"):
        engine.attempt(kind, "prune", "--force", f"--filter=label={LABEL}", "--filter=until=1m")
    return f"Removed {', '.join(removed)}." if removed else "Sandgate has no stopped containers."


def discard_if_outdated(engine: Engine, settings: ContainerSettings) -> str:
    """Remove a stopped, reusable container whose image has been rebuilt. Returns words to add, if so."""
    kept = engine.inspect("container", settings.name) if settings.name else None
    if not kept or kept["State"]["Running"] or LABEL not in labels_of(kept):
        return ""
    if labels_of(kept).get(IMAGE_LABEL) == image_id(engine, settings):
        return ""
    engine.call("rm", "--volumes", kept["Id"])
    return " Its image is new, so its own files are gone."


def measure(engine: Engine, name: str) -> str:
    """A container's use of resources. The engine takes over a second for this."""
    try:
        use = json_object(engine.call("stats", "--no-stream", "--format={{json .}}", name))
        return f"{use['CPUPerc']} CPU, {use['MemUsage']}, {use['PIDs']} processes"
    except KeyError:
        return "unknown"


class Usage:
    """The last measurement, renewed in the background while someone keeps looking."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._measuring = threading.Lock()
        self._last = ("", 0.0, "")

    def of(self, name: str) -> str:
        measured, when, text = self._last
        stale = measured != name or time.monotonic() - when > _USAGE_SECONDS
        if stale and self._measuring.acquire(blocking=False):
            threading.Thread(target=self._renew, args=(name,), name="container-usage", daemon=True).start()
        return text if measured == name else "being measured"

    def _renew(self, name: str) -> None:
        try:
            with logged("measuring a container", BackendError):
                text = measure(self._engine, name)
                self._last = (name, time.monotonic(), text)
        finally:
            self._measuring.release()
