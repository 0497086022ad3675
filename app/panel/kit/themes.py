"""The panel's themes, and the one that the user chose last."""

import contextlib
import json
from pathlib import Path

from textual.theme import BUILTIN_THEMES, Theme

from sandbox_core.faults import logged
from sandbox_core.locations import Locations


def _theme(name: str, *, dark: bool, line: str, cursor: str, **colours: str) -> Theme:
    variables = {
        "border": colours["primary"],
        "border-blurred": line,
        "block-cursor-background": cursor,
        "block-cursor-foreground": colours["foreground"],
        "block-cursor-blurred-background": colours["surface"],
        "input-selection-background": colours["primary"] + " 30%",
        "scrollbar": line,
        "scrollbar-hover": colours["primary"],
        "scrollbar-active": colours["primary"],
        "scrollbar-background": colours["background"],
        "scrollbar-background-hover": colours["background"],
        "scrollbar-background-active": colours["background"],
    }
    return Theme(
        name,
        primary=colours["primary"],
        secondary=colours["secondary"],
        accent=colours["secondary"],
        success=colours["success"],
        warning=colours["warning"],
        error=colours["error"],
        foreground=colours["foreground"],
        background=colours["background"],
        surface=colours["surface"],
        panel=colours["surface"],
        dark=dark,
        variables=variables,
    )


DARK = _theme(
    "sandgate-dark",
    dark=True,
    primary="#e8b765",
    secondary="#7fb8f0",
    success="#7fd1a0",
    warning="#f2a25c",
    error="#f4777f",
    foreground="#e2e0da",
    background="#14161d",
    surface="#20242f",
    line="#3c4254",
    cursor="#30364a",
)
LIGHT = _theme(
    "sandgate-light",
    dark=False,
    primary="#8f5a00",
    secondary="#1c62a8",
    success="#17743f",
    warning="#b04e00",
    error="#bd2433",
    foreground="#23252c",
    background="#fcfaf4",
    surface="#f0ebdd",
    line="#c9c1ac",
    cursor="#eadfc2",
)
# The terminal's own colours, or under NO_COLOR none.
TERMINAL = BUILTIN_THEMES["ansi-dark"]
THEMES = {"dark": DARK, "light": LIGHT, "terminal": TERMINAL}


def preferred_theme(locations: Locations) -> Theme:
    if locations.environ.get("NO_COLOR"):
        return TERMINAL
    with logged("reading the chosen theme"), contextlib.suppress(FileNotFoundError):
        return THEMES[json.loads(_preferences(locations).read_text())["theme"]]
    # Many terminals export "foreground;background" as colour numbers, where 7 and 15 are white.
    background = locations.environ.get("COLORFGBG", "").rpartition(";")[2]
    return LIGHT if background in ("7", "15") else DARK


def remember_theme(locations: Locations, name: str) -> None:
    with logged("saving the chosen theme", OSError):
        Path(locations.state_dir).mkdir(mode=0o700, parents=True, exist_ok=True)
        _preferences(locations).write_text(json.dumps({"v": 1, "theme": name}) + "\n")


def _preferences(locations: Locations) -> Path:
    return Path(locations.state_dir, "panel.json")
