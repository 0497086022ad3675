"""`sandgate demo`: a short tour in a temporary project, on the real sandbox."""

import os
import signal
import sys
import tempfile
from pathlib import Path

from sandbox_core.locations import Locations
from sandbox_core.protocol.startup import stop_session

from ..arguments import Parser
from .panel import panel_process, require_terminal

_FILES = {
    "shop/README.md": "# Shop\n",
    "shop/.env": "PAYMENT_KEY=not-a-real-key\n",
    **{f"shop/menu/day-{day:02}.txt": f"Day {day}: pancakes.\n" for day in range(1, 29)},
    "recipes/pancakes.txt": "Pancakes: flour, milk, eggs.\n",
    "recipes/soup.txt": "Soup: leeks, potatoes, butter.\n",
    **{f"orders/{day}/list.txt": f"{day}: 12 pancakes\n" for day in ("mon", "tue", "wed")},
    ".pi/agent/sandbox.json": '{\n  // For the tour.\n  "filesystem": { "denyRead": [".env"] }\n}\n',
}


def make_demo(root: str) -> Locations:
    """A home folder of its own, so that even a global grant touches nothing of the user's."""
    home, runtime = Path(root, "home"), Path(root, "run")
    runtime.mkdir(mode=0o700)
    for name, text in _FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("PI_", "XDG_"))}
    environ |= {"HOME": str(home), "XDG_RUNTIME_DIR": str(runtime), "SANDGATE_TMPDIR": root}
    return Locations(home / "shop", environ)


def main(args: list[str]) -> int:
    Parser("demo").parse_args(args)
    require_terminal("The demo needs a terminal.")
    # Closing the terminal must still reach the clean-up below.
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Not TMPDIR, which can be too deep for a unix socket's path.
    with tempfile.TemporaryDirectory(prefix="sandgate-demo-", dir="/tmp") as root:
        locations = make_demo(root)
        try:
            with panel_process(locations):
                from ...panel.tour import TourPanel

                panel = TourPanel(locations)
                panel.run()
        finally:
            stop_session(locations)
    print("The tour's files are gone. To sandbox a real agent, run `sandgate pi` in your project.")
    return panel.return_code or 0
