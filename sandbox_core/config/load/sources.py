"""Which files are read, and how each becomes a layer."""

import os
from dataclasses import dataclass, replace
from typing import Any

from ...host.survey import PRESETS
from ...locations import Locations
from ...policy.project_files import PERMISSION_FILE, PLAYPEN_FILE, SANDGATE_FILE
from ...policy.types import Scope
from ..dialects import permission, playpen
from ..jsonc.parser import Document, parse
from ..jsonc.text import decode, read_bytes, shown
from ..schema.declaration import Key
from ..schema.entry_checks import check_projects, doubts
from ..schema.layers import Layer, flatten
from ..schema.models import SETTINGS, SandboxFile, setting_at
from ..schema.spellings import read_spelled
from ..schema.unknown_keys import UnknownKey, closest
from ..schema.validation import validate

SANDGATE = "sandgate"
CAPABILITIES = "pi-sandbox"
PERMISSION = "pi-permission"
PLAYPEN = "pi-playpen"


@dataclass(frozen=True)
class ConfigFile:
    path: str
    scope: Scope
    dialect: str

    @property
    def exists(self) -> bool:
        return os.path.exists(self.path)


def global_files(locations: Locations) -> list[ConfigFile]:
    """From the weakest to the strongest, as are `project_files`."""
    folder = locations.agent_dir
    return [
        ConfigFile(f"{folder}/extensions/pi-playpen/config.jsonc", Scope.GLOBAL, PLAYPEN),
        ConfigFile(f"{folder}/extensions/sandbox.json", Scope.GLOBAL, CAPABILITIES),
        ConfigFile(f"{folder}/permissions.json", Scope.GLOBAL, PERMISSION),
        ConfigFile(locations.global_config, Scope.GLOBAL, SANDGATE),
    ]


def project_files(root: str) -> list[ConfigFile]:
    return [
        ConfigFile(os.path.join(root, PLAYPEN_FILE), Scope.PROJECT, PLAYPEN),
        ConfigFile(os.path.join(root, PERMISSION_FILE), Scope.PROJECT, PERMISSION),
        ConfigFile(os.path.join(root, SANDGATE_FILE), Scope.PROJECT, SANDGATE),
    ]


def config_files(locations: Locations) -> list[ConfigFile]:
    """The agent's folder can be the project's `.pi`. A file that is both counts as global."""
    found = global_files(locations)
    taken = {file.path for file in found}
    return found + [file for file in project_files(locations.project) if file.path not in taken]


def parse_bytes(content: bytes | None, path: str) -> Document:
    return parse(decode(content or b"", path)[0], path)


def load_layer(file: ConfigFile, home: str) -> Layer:
    return to_layer(file, parse_bytes(read_bytes(file.path), file.path), home)


def to_layer(file: ConfigFile, document: Document, home: str) -> Layer:
    if document.root is None:
        values: dict[Key, Any] = {}
        warnings: list[str] = []
    elif file.dialect == PERMISSION:
        values, warnings = permission.read(document)
    elif file.dialect == PLAYPEN:
        read = playpen.read_global if file.scope is Scope.GLOBAL else playpen.read_project
        values, warnings = read(document)
    else:
        values, warnings = _read_ours(document, file.scope, home)
    layer = Layer(file.path, values, file.scope, (), document)
    check_projects(layer, document, home)
    return replace(layer, warnings=(*warnings, *doubts(layer, home)), ignored=tuple(warnings))


def narrowing_layer(file: ConfigFile, document: Document, home: str) -> Layer:
    """Another project's file. Only what it says about named sandboxes matters here."""
    if file.dialect == SANDGATE and document.root is not None and isinstance(document.value, dict):
        wanted = {
            k: v
            for k, v in document.value.items()
            if k.startswith("bySandbox.") or UnknownKey((k,), ("bySandbox",)).meant == "bySandbox"
        }
        document = replace(document, root=replace(document.root, value=wanted))
    return to_layer(file, document, home)


def _read_ours(document: Document, scope: Scope, home: str) -> tuple[dict[Key, Any], list[str]]:
    data, warnings = read_spelled(document, lambda plain: _checked(plain, scope, home))
    return flatten(data), warnings


def _checked(document: Document, scope: Scope, home: str) -> tuple[dict[str, Any], list[str]]:
    data, warnings = validate(document, SandboxFile)
    values = flatten(data)
    for key in values:
        setting = setting_at(key)
        if setting.hints.get("scope", scope) != scope:
            problem = setting.declared.misplaced or f"It belongs in the {setting.hints['scope']} file."
            raise document.error(key if key in SETTINGS else key[:-1], problem, at_key=True)
    for name in data.get("presets", {}):
        if name not in PRESETS:
            near = closest(name, tuple(PRESETS))
            advice = f'Did you mean "{near}"?' if near else f"There are {', '.join(PRESETS)}."
            raise document.error(
                ("presets", name), f"There is no preset {shown(name)}. {advice}", at_key=True
            )
    check_projects(Layer(document.path, values), document, home)
    return data, warnings
