"""What Gemini CLI would take from a project, or from the system, that leaves Sandgate out."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...locations import Locations
from ..hooked.settings_files import read_settings, read_text, value_at

HOOK_NAME = "sandgate"
SYSTEM_FOLDER = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"

_MUST_STAY_ON = (("hooksConfig", "enabled"), ("hooks", "enabled"), ("advanced", "ignoreLocalEnv"))
_DISABLED = (("hooksConfig", "disabled"), ("hooks", "disabled"))
# What a `.env` is usually for. Any other variable may be one that makes a shell or Node run a file.
_FOR_THE_MODEL = re.compile(r"GEMINI_(API_KEY|MODEL)|GOOGLE_(API_KEY|CLOUD_\w+|GENAI_USE_VERTEXAI)")
_ASSIGNMENT = re.compile(r"(?:export\s+)?([\w.-]+)\s*[=:](.*)")


def obstacles(locations: Locations, users_settings: str) -> Iterator[str]:
    system = locations.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{SYSTEM_FOLDER}/settings.json"
    for path in (users_settings, f"{locations.project}/.gemini/settings.json", system):
        settings = read_settings(path)
        for keys in _MUST_STAY_ON if path != users_settings else ():
            if value_at(settings, keys[:1], {}) is None or value_at(settings, keys, True) is not True:
                yield f"{path} switches {'.'.join(keys)} off. Remove that setting."
        for keys in _DISABLED:
            # It expands variables in its settings.
            if any(word in str(value_at(settings, keys)) for word in (HOOK_NAME, "$")):
                yield f"{path} names Sandgate's hook in {'.'.join(keys)}. Remove that entry."
    for folder in _folders(locations):
        path = f"{folder}/.gemini/.env"
        if others := [name for name in _variables(path) if not _FOR_THE_MODEL.fullmatch(name)]:
            yield f"{path} sets {others[0]}, which would apply outside the sandbox. Set it in your shell."


def model_variables(locations: Locations) -> Mapping[str, str]:
    """Those of the nearest `.env`, which Gemini is told to ignore."""
    nearest = next(filter(os.path.isfile, (f"{folder}/.env" for folder in _folders(locations))), None)
    found = _variables(nearest) if nearest else {}
    wanted = filter(_FOR_THE_MODEL.fullmatch, found.keys() - locations.environ.keys())
    return {name: found[name] for name in wanted}


def _folders(locations: Locations) -> list[str]:
    project = Path(locations.project)
    return [str(folder) for folder in (project, *project.parents) if str(folder) != locations.home]


def _variables(path: str) -> dict[str, str]:
    lines = (_ASSIGNMENT.match(line.strip(" \t\ufeff").strip()) for line in read_text(path).splitlines())
    return {line[1]: line[2].partition(" #")[0].strip().strip("'\"") for line in lines if line}
