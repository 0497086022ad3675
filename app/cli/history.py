"""What `changes` and `undo` share. A session is asked if there is one, so that its clients hear."""

import contextlib
import os
import shlex
from pathlib import PurePath
from typing import Any, cast

from sandbox_core.errors import ConfigError, UsageError
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import ChangeSettings
from sandbox_core.policy.text import visible
from sandbox_core.protocol.changes import ListChanges, ShowChange, Undo
from sandbox_core.protocol.requests import Reply, SessionRequest

from .folders import working_folder
from .state import attached

_MAX_ID_DIGITS = 18


def locate(project: str) -> Locations:
    """The project's folder may be what a command removed. The shell still knows its name."""
    try:
        return Locations(project)
    except UsageError:
        if not os.path.isabs(folder := os.environ.get("PWD", "")):
            raise
        return Locations(os.path.join(folder, project))


def history_above(locations: Locations) -> str:
    """Advice for someone who is in a subfolder of the project, or nothing."""
    if not os.path.isdir(locations.changes):
        for folder in map(str, PurePath(locations.project).parents):
            if os.path.isdir(Locations(folder).changes):
                return f" For the project above this folder, add --project {visible(shlex.quote(folder))}"
    return ""


def ask(locations: Locations, request: SessionRequest[Reply]) -> Reply:
    if client := attached(locations, []):
        with client:
            return client.ask(request)
    return cast(Reply, _without_session(locations, request))


def _without_session(locations: Locations, request: SessionRequest[Any]) -> object:
    from sandbox_core.changes.history import History
    from sandbox_core.session import change_reports

    history = History(locations.changes)
    match request:
        case ListChanges():
            found = change_reports.listing(history)
            history.store.empty_trash()
            return found
        case ShowChange():
            return change_reports.detail(history, request)
        case Undo():
            settings = _settings(locations) if request.apply else ChangeSettings()
            return change_reports.undo(history, request, settings, "sandgate")
    return change_reports.clear(history)


def _settings(locations: Locations) -> ChangeSettings:
    from sandbox_core.config.flags import parse_flags
    from sandbox_core.config.store import ConfigStore

    with contextlib.suppress(ConfigError):
        return ConfigStore(locations).policy(parse_flags()).changes
    return ChangeSettings()


def is_id(word: str) -> bool:
    return word.strip().removeprefix("#").isdecimal() and len(word) <= _MAX_ID_DIGITS


def read_id(word: str) -> int:
    if not is_id(word):
        raise UsageError(f"{word!r} is not a change's id, such as 12. `sandgate changes` lists them.")
    return int(word.strip().removeprefix("#"))


def read_paths(locations: Locations, words: list[str]) -> list[str]:
    if "" in words:
        raise UsageError("A path is empty. Leave it out to take every path.")
    return [_as_recorded(locations, os.path.join(working_folder(locations), word)) for word in words]


def _as_recorded(locations: Locations, typed: str) -> str:
    """A symlink in the project may be what is to be undone. One on the way to it is only another name."""
    path = os.path.abspath(typed)
    if path.startswith(locations.project + "/"):
        return path
    above, name = os.path.split(path)
    return os.path.join(os.path.realpath(above), name)
