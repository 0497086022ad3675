"""The rules that Sandgate adds by itself, made from what is on this machine."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec

from ..locations import Locations
from ..policy.credentials import credentials_folder
from ..policy.file_rules import HostRules
from ..policy.git_folder import excludes_folder
from ..policy.patterns import PathRule, within
from ..policy.protected import PROTECTED_NAMES, protection_by_name
from ..policy.rule_set import RuleSet
from ..policy.types import BUILT_IN
from . import git, places
from .git_hooks import HookSurvey
from .links import with_targets
from .moved_places import moved_secrets, moved_start_up, moves_in
from .settings_files import is_safe_as_it_is, settings_format
from .toolchain_setup import Setup
from .toolchains import TOOLCHAINS

PRESETS = {
    **{name: f"Read {about}." for name, (about, _, _) in places.TOOLCHAINS.items()},
    "toolSettings": "Read the settings of pip, uv, npm, cargo and others, without their credentials.",
    "gitConfig": "Read your git config and the files that it names.",
    "worktree": "Use the repository around a subfolder, a linked worktree or a submodule.",
}

_RUN_BY_GIT = "git runs it, or the programs that it names, outside the sandbox"


def survey(locations: Locations, presets: Mapping[str, bool]) -> HostRules:
    """`presets` switches entries of `PRESETS` off; each is on otherwise."""
    git_reads, git_controls = git.user_config(locations.home, locations.project, locations.environ)

    known_secrets = list(_secrets(locations))
    settings = _with_own_targets(locations, list(_settings(locations)), known_secrets)
    # A settings file with a password in it is a secret, whatever its name.
    unsafe = [
        rule
        for rule in settings
        if os.path.isfile(rule.anchor) and not is_safe_as_it_is(rule.anchor, rule.note)
    ]
    secrets = [
        *known_secrets,
        *(replace(rule, note="credentials") for rule in unsafe if not os.path.islink(rule.anchor)),
    ]
    shown = settings if presets.get("toolSettings", True) else []
    plain = [replace(rule, note="a tool's settings") for rule in shown if rule not in unsafe]

    def restricting(rules: Iterable[PathRule]) -> RuleSet:
        return RuleSet(dict.fromkeys(with_targets(rules)), fold_case=True)

    return HostRules(
        own=restricting(_own(locations)),
        sealed=restricting(_sealed(locations)),
        secrets=restricting(secrets),
        protected=restricting(_protected(locations, git_controls)),
        runtime_read=RuleSet(_runtime(locations, presets, git_reads, plain)),
        probes=RuleSet(with_targets(_listed(locations, places.PROBES, "")) + settings),
        settings=RuleSet(shown),
        caches=RuleSet(_caches(locations)),
        programs=RuleSet(with_targets(_programs(locations)) + settings),
    )


def _rules(locations: Locations, paths: Iterable[str], note: str) -> list[PathRule]:
    def shown(path: str) -> str:
        return "~" + path[len(locations.home) :] if path.startswith(locations.home + "/") else path

    return [PathRule(shown(path), BUILT_IN, os.path.normpath(path), note=note) for path in paths]


def _expanded(locations: Locations, table: str) -> Iterator[str]:
    for place in table.split():
        start, rest = (locations.home, place[1:]) if place.startswith("~") else ("", place)
        for usual, variable in places.TOOL_HOMES.items():
            moved = locations.environ.get(variable, "").partition(os.pathsep)[0]
            if place.startswith(usual + "/") and os.path.isabs(moved):
                below = place.removeprefix(usual)
                yield from sorted(glob.glob(glob.escape(moved) + below)) if "*" in below else [moved + below]
        if "*" in rest:
            yield from sorted(glob.glob(glob.escape(start) + rest))
            continue
        yield start + rest
        for usual, variable in (("/.config/", "XDG_CONFIG_HOME"), ("/.local/share/", "XDG_DATA_HOME")):
            moved = locations.environ.get(variable, "")
            if start and rest.startswith(usual) and os.path.isabs(moved):
                yield os.path.join(moved, rest.removeprefix(usual))


def _listed(locations: Locations, table: str, note: str) -> list[PathRule]:
    return _rules(locations, _expanded(locations, table), note)


def _settings(locations: Locations) -> Iterator[PathRule]:
    """The note is the file's format."""
    files = {path: settings_format(path) for path in _expanded(locations, places.TOOL_SETTINGS)}
    for variable, usual_name in places.SETTINGS_VARIABLES.items():
        if os.path.isabs(path := locations.environ.get(variable, "")) and not path.startswith("/dev/"):
            files[path] = settings_format("/" + usual_name)
    for path, form in files.items():
        if not os.path.isdir(path):
            yield from _rules(locations, [path], form)


def _with_own_targets(locations: Locations, files: list[PathRule], secrets: list[PathRule]) -> list[PathRule]:
    """A link to a key, or to a file of another format, would have that shown with its credentials in it."""
    spellings = {rule: with_targets([rule]) for rule in files}
    found = []
    for rule, names in spellings.items():
        real = names[-1].anchor
        if real != rule.anchor and os.path.isfile(real):
            others = (other for other in (*secrets, *files) if other.anchor != rule.anchor)
            rivals = (other for other in others if other in secrets or other.note != rule.note)
            if RuleSet(with_targets(rivals)).match(real):
                continue
        found += names
    # What lies in the project is the agent's to read and write as it is.
    return [rule for rule in found if within(locations.home, locations.project) or not _in(locations, rule)]


def _caches(locations: Locations) -> list[PathRule]:
    setups = (Setup(toolchain, locations.home, locations.environ) for toolchain in TOOLCHAINS)
    folders = (os.path.realpath(path) for setup in setups for path in setup.caches() if "*" not in path)
    apart = (
        path for path in folders if not within(locations.home, path) and not within(locations.project, path)
    )
    return _rules(locations, apart, "a download cache")


def _programs(locations: Locations) -> list[PathRule]:
    on_path = filter(os.path.isabs, locations.environ.get("PATH", "").split(os.pathsep))
    rules = _rules(locations, on_path, "") + _listed(locations, places.PROGRAMS, "")
    return [rule for rule in rules if not within(locations.home, rule.anchor)]


def _sealed(locations: Locations) -> Iterator[PathRule]:
    yield from (PathRule.literal(root, BUILT_IN) for root in locations.runtime_roots)
    yield PathRule.literal(locations.changes_root, BUILT_IN, "The files that Sandgate keeps for undo")


def _own(locations: Locations) -> Iterator[PathRule]:
    yield from _rules(locations, (locations.global_config, locations.project_config), "its config")
    yield from _rules(locations, (locations.state_dir,), "its trust records and audit log")
    yield from _rules(locations, (f"{locations.agent_dir}/extensions/sandgate.js",), "its bridge to pi")
    yield from _rules(locations, (excludes_folder(locations.private_temp),), "its settings for git")
    yield from _rules(locations, (credentials_folder(locations.private_temp),), "its certificates")
    # pi keeps the compiled bridge, and its own bytecode, in the system's temp folder.
    for temp in dict.fromkeys(filter(os.path.isabs, ("/tmp", locations.environ.get("TMPDIR", "")))):
        caches = (f"{temp}/jiti", f"{temp}/node-compile-cache")
        yield from _rules(locations, caches, "the compiled copy of its bridge to pi")
    packages = (find_spec(name) for name in ("sandbox_core", "sandgate_app"))
    code = [os.path.dirname(package.origin) for package in packages if package and package.origin]
    # A `.pth` file or a module planted in its interpreter would run in the next session.
    for prefix in dict.fromkeys((sys.prefix, sys.base_prefix)):
        version = f"python{sys.version_info.major}.{sys.version_info.minor}"
        shared = prefix in ("/usr", "/usr/local") or within(locations.project, prefix)
        code += [f"{prefix}/lib/{version}", sys.executable] if shared else [prefix]
    yield from _rules(locations, code, "its installed code")


def _secrets(locations: Locations) -> Iterator[PathRule]:
    for note, table in places.SECRETS.items():
        yield from _listed(locations, table, note)
    for note, names in places.MACOS_SECRETS.items():
        support = f"{locations.home}/Library/Application Support"
        yield from _rules(locations, (f"{support}/{name}" for name in names), note)
    yield from moved_secrets(locations, moves_in(locations.environ, locations.home, locations.project))
    # A first login under `sandgate gemini` is kept in the home that it is given.
    yield from moved_secrets(locations, [("GEMINI_CLI_HOME", f"{locations.state_dir}/agents/gemini/home")])
    for folder in dict.fromkeys((locations.agent_dir, f"{locations.home}/.pi/agent")):
        yield from _rules(
            locations, (f"{folder}/{name}" for name in places.AGENT_SECRETS), "pi's credentials"
        )


def _protected(locations: Locations, git_controls: list[str]) -> Iterator[PathRule]:
    for why, table in places.PROTECTED.items():
        yield from _listed(locations, table, why)
    agent_dir = locations.agent_dir
    if os.path.realpath(agent_dir) != agent_dir or not protection_by_name(agent_dir):
        yield from _rules(locations, (agent_dir,), PROTECTED_NAMES[".pi"])
    yield from git.repository_rules(locations.project, locations.home)
    # What its name already protects keeps the finer rules of `protected.py`, such as for sample hooks.
    unnamed = (path for path in git_controls if os.path.islink(path) or not protection_by_name(path))
    yield from _rules(locations, (path for path in unnamed if not path.startswith("/dev/")), _RUN_BY_GIT)
    yield from HookSurvey(locations).rules
    yield from moved_start_up(locations, moves_in(locations.environ, locations.home, locations.project))


def _runtime(
    locations: Locations, presets: Mapping[str, bool], git_reads: list[str], settings: list[PathRule]
) -> list[PathRule]:
    def from_variables(names: Iterable[str], note: str) -> list[PathRule]:
        return _rules(locations, filter(os.path.isabs, (locations.environ.get(n, "") for n in names)), note)

    system = places.SYSTEM + (places.MACOS_SYSTEM if sys.platform == "darwin" else "")
    rules = _listed(locations, system, "the operating system")
    rules += from_variables(places.CERTIFICATE_VARIABLES, "trusted certificates")
    for name, (about, table, variables) in places.TOOLCHAINS.items():
        if presets.get(name, True):
            rules += _listed(locations, table, about) + from_variables(variables, about)
    rules += settings
    if presets.get("gitConfig", True):
        rules += _rules(locations, git_reads, "your git config")

    by_anchor: dict[str, PathRule] = {}
    # The agent can point a link in the project anywhere, as with a `.venv` that VIRTUAL_ENV names.
    trusted = (rule for rule in rules if locations.project == locations.home or not _in(locations, rule))
    for rule in with_targets(rule for rule in trusted if os.path.exists(rule.anchor)):
        if not within(locations.home, rule.anchor) and not rule.anchor.startswith(("/proc/", "/dev/")):
            by_anchor.setdefault(rule.anchor, rule)
    return list(by_anchor.values())


def _in(locations: Locations, rule: PathRule) -> bool:
    return locations.project != "/" and rule.anchor.startswith(locations.project + "/")
