"""Turns a terminal's screen, as text with colour codes, into a PNG. It needs Chromium."""

import html
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import MONOKAI
from rich.text import Text

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 14
DARK, LIGHT = ("#e2e0da", "#14161d"), ("#23252c", "#fcfaf4")

# Each run of text is pinned to its cells, so a glyph from a fallback font cannot shift the rest.
_STYLE = f"""
body {{ margin: 0; display: flex; align-items: flex-start; background: transparent; }}
.screen {{ padding: {MARGIN}px; border-radius: 10px; flex: none; }}
.screen + .screen {{ margin-left: {MARGIN}px; }}
.line {{ display: flex; height: {CELL_HEIGHT}px; }}
.line span {{ flex: none; white-space: pre; font: 14.63px/{CELL_HEIGHT}px "Fira Code", "DejaVu Sans Mono",
  "Noto Sans Mono CJK JP", monospace; font-variant-ligatures: none; }}
"""


def _css(style: Style, colours: tuple[str, str]) -> str:
    ink, paper = colours
    if style.color and not style.color.is_default:
        ink = style.color.get_truecolor(MONOKAI).hex
    if style.bgcolor and not style.bgcolor.is_default:
        paper = style.bgcolor.get_truecolor(MONOKAI, foreground=False).hex
    if style.reverse:
        ink, paper = paper, ink
    return (
        f"color:{ink}{'99' if style.dim else ''};background:{paper};"
        + ("font-weight:bold;" if style.bold else "")
        + ("font-style:italic;" if style.italic else "")
        + ("text-decoration:underline;" if style.underline else "")
    )


def _screen(lines: list[Text], columns: int, colours: tuple[str, str]) -> str:
    console, rows = Console(), []
    for line in lines:
        cells = []
        for segment in line.render(console):
            css = _css(segment.style or Style(), colours)
            for run in [segment.text] if segment.text.isascii() else segment.text:
                width = cell_len(run) * CELL_WIDTH
                cells.append(f'<span style="{css}width:{width}px">{html.escape(run)}</span>')
        rows.append(f'<div class="line">{"".join(cells)}</div>')
    frame = f"background:{colours[1]};width:{columns * CELL_WIDTH}px"
    return f'<div class="screen" style="{frame}">{"".join(rows)}</div>'


def picture(screens: list[tuple[str, tuple[str, str]]], path: Path, scale: float = 2) -> None:
    """Draw screens side by side, each with the ink and paper that its terminal has."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        raise SystemExit("Screenshots need Chromium. Install chromium, fonts-firacode and fonts-dejavu-core.")
    drawn, width, height = [], -MARGIN, 0
    for text, colours in screens:
        lines = list(Text.from_ansi(text.removesuffix("\n")).split("\n", allow_blank=True))
        columns = max(line.cell_len for line in lines)
        drawn.append(_screen(lines, columns, colours))
        width += columns * CELL_WIDTH + 3 * MARGIN
        height = max(height, len(lines) * CELL_HEIGHT + 2 * MARGIN)
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "page.html")
        page.write_text(f'<!doctype html><meta charset="utf-8"><style>{_STYLE}</style>{"".join(drawn)}')
        options = [
            "--headless",
            # Chromium will not start as root with its sandbox on.
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--disable-gpu",
            "--disable-background-networking",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--hide-scrollbars",
            "--default-background-color=00000000",
            f"--user-data-dir={scratch}/profile",
            f"--force-device-scale-factor={scale}",
            f"--window-size={width},{height}",
            f"--screenshot={path}",
        ]
        subprocess.run([chromium, *options, page.as_uri()], check=True, capture_output=True, timeout=120)
