"""Makes screenshots/ from the real panel and the real pi, in tmux, on a real sandbox.

Only the model is scripted. Run it with `make screenshots`.
"""

import http.server
import shutil
import subprocess
import threading
import time
from pathlib import Path

from scripts.screenshots_picture import DARK, LIGHT, picture
from tests.support.pi import Pi, call
from tests.support.world import REPOSITORY, SANDGATE, TOOLS, World, eventually

OUTPUT = REPOSITORY / "screenshots"
# Fixed, so that the few absolute paths on screen read well.
ROOT = Path("/tmp/sandgate-shots")
KEY_DELAY_PASSED = 1.2

FILES = {
    "src/checkout.css": ".checkout button {\n  color: white;\n  background: #3366cc;\n}\n",
    ".env": "PAYMENT_KEY=not-a-real-key\n",
    "certs/dev.pem": "",
    **{f"public/old/{name}.svg": "<svg/>\n" for name in ("cart", "logo")},
    "../design-system/.git/HEAD": "ref: refs/heads/main\n",
    "../design-system/tokens/colors.json": '{ "brand": "#e8b765", "ink": "#14161d" }\n',
    **{f"../../data/{name}/sales.csv": "day,total\n" for name in ("march", "april")},
    "../api/README.md": "# API\n",
    "../design-system/CHANGELOG.md": "# Changes\n\n## Next\n\n- Add the brand colour.\n",
}
CONFIG = {
    "filesystem": {"denyRead": [".env"], "denyWrite": ["*.pem"]},
    "network": {"allowedDomains": ["*.example.com"]},
}


def script(port):
    changelog = {
        "oldText": "- Add the brand colour.\n",
        "newText": "- Add the brand colour.\n- Use it at checkout.\n",
    }
    return [
        call("bash", command="grep -n background src/checkout.css"),
        call("bash", command="cat ~/work/design-system/tokens/colors.json"),
        call("bash", command="python3 -m http.server 8000 >/dev/null 2>&1 &"),
        call("bash", command="cat .env"),
        call("bash", command=f"curl -so brand.woff2 http://localhost:{port}/brand.woff2"),
        call("bash", command="touch certs/dev.pem"),
        call("edit", path="~/work/design-system/CHANGELOG.md", edits=[changelog]),
        call("bash", command="sed -i s/3366cc/e8b765/ src/checkout.css; rm -r public/old"),
        "The button now uses the brand colour.",
    ]


class Font(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(bytes(184_000))

    def log_message(self, *_):
        pass


class Tmux:
    PI, PANEL = "shots:0.0", "shots:0.1"

    def __init__(self, env):
        self.env = env | {"COLORTERM": "truecolor"}

    def __call__(self, *words):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", str(ROOT / "tmux"), *map(str, words)]
        return subprocess.run(argv, env=self.env, capture_output=True, text=True, timeout=30).stdout

    def wait_for(self, text, pane=PANEL):
        try:
            eventually(lambda: text in self("capture-pane", "-p", "-t", pane), 60, repr(text))
        except AssertionError as error:
            raise SystemExit(f"{error}:\n{self('capture-pane', '-p', '-t', pane)}") from None

    def keys(self, *keys, pane=PANEL):
        time.sleep(KEY_DELAY_PASSED)
        for key in keys:
            self("send-keys", "-t", pane, key)
            time.sleep(0.3)

    def capture(self, pane=PANEL, colours=DARK):
        time.sleep(KEY_DELAY_PASSED)
        return self("capture-pane", "-p", "-e", "-N", "-t", pane), colours

    def theme(self, name):
        self.keys("C-p", f"theme {name}")
        self.keys("Enter")


def play(tmux, world):
    """Each picture's name, and its screens."""
    tmux.wait_for("Agents    pi")
    tmux("resize-pane", "-t", tmux.PANEL, "-x", 54)
    tmux.keys("Match the checkout button to our design system", "Enter", pane=tmux.PI)
    tmux.wait_for("Abort")
    tmux.keys("s")
    yield "beside-pi", [tmux.capture(tmux.PI), tmux.capture()]
    tmux.keys("Tab")
    prompts = [tmux.capture()]
    tmux.keys("Enter", "p", "Enter", "Enter")
    tmux.wait_for("Connect")
    tmux.keys("s", "Enter")
    tmux.wait_for("Changes")
    tmux.keys("s")
    yield "prompt", [*prompts, tmux.capture()]
    tmux.keys("Enter")
    tmux.wait_for("brand colour.", tmux.PI)
    yield "status", [tmux.capture()]
    tmux("resize-window", "-t", "shots", "-y", 20)
    tmux.keys("h")
    changes = [tmux.capture()]
    tmux.keys("Enter", "End")
    changes.append(tmux.capture())
    tmux.keys("Z")
    yield "changes", [*changes, tmux.capture()]
    tmux.keys("Escape", "Escape", "Escape")

    tmux("resize-pane", "-Z", "-t", tmux.PANEL)
    tmux("resize-window", "-t", "shots", "-x", 120, "-y", 30)
    tmux.keys("2", "Home", *["Down"] * 5)
    yield "activity", [tmux.capture()]
    tmux.keys("i")
    tmux("resize-window", "-t", "shots", "-y", 34)
    tmux.keys("5")
    tmux.wait_for("works")
    yield "doctor", [tmux.capture()]
    tmux("resize-window", "-t", "shots", "-y", 16)
    tmux.keys("4", "~/.ssh/id_ed25519", "Down", "ls src; cat .env", "Enter")
    tmux.wait_for("exit 1")
    yield "try", [tmux.capture()]
    tmux("resize-window", "-t", "shots", "-y", 30)
    tmux.keys("Escape", "3", "s", "/", "*.pem", "Enter")
    tmux.theme("light")
    yield "settings", [tmux.capture(colours=LIGHT)]
    tmux.theme("dark")
    yield "every-project", every_project(tmux, world)


def every_project(tmux, world):
    """Two requests from a second project and one from this, and then the projects."""
    tmux("new", "-d", "-s", "all", "-x", 54, "-y", 28, "-c", world.project, SANDGATE, "--all")
    tmux.wait_for("Projects", "all")
    tmux.keys("i", pane="all")
    sums = "for m in march april; do wc -l ~/data/$m/sales.csv & done; wait"
    commands = [world.start("run", "--", "sh", "-c", sums, cwd=world.project.with_name("api"))]
    tmux.wait_for("of 2", "all")
    commands.append(world.start("run", "--", "sh", "-c", "echo ls > .envrc"))
    tmux.wait_for("of 3", "all")
    screens = [tmux.capture("all")]
    tmux.keys("c", pane="all")
    tmux.keys("s", "Enter", pane="all")
    tmux.keys("m", "Put it in the Makefile instead", pane="all")
    screens.append(tmux.capture("all"))
    tmux.keys("Enter", pane="all")
    for command in commands:
        command.communicate(timeout=30)
    return [*screens, tmux.capture("all")]


def main():
    try:
        ROOT.mkdir()
    except FileExistsError:
        raise SystemExit(f"{ROOT} is in the way. Remove it, unless another run is using it.") from None
    OUTPUT.mkdir(exist_ok=True)
    world = World(ROOT)
    world.project = world.project.rename(world.project.with_name("shop"))
    for name, text in FILES.items():
        world.write(name, text)
    world.configure(**CONFIG)
    # Doctor shows where pi is, which should not be this checkout.
    programs = world.home / ".local" / "bin"
    programs.mkdir(parents=True)
    (programs / "pi").symlink_to(TOOLS / "pi")
    world.env["PATH"] = f"{programs}:{world.env['PATH']}"
    with Pi(world) as pi, http.server.HTTPServer(("127.0.0.1", 0), Font) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        world.write(pi.agent_dir / "settings.json", '{"quietStartup": true, "theme": "dark"}')
        pi.model.script = script(server.server_port)
        tmux = Tmux(pi.env)
        try:
            settings = ("set", "-g", "extended-keys", "on", ";", "set", "-g", "status", "off", ";")
            tmux(
                "start",
                ";",
                *settings,
                "new",
                "-d",
                "-s",
                "shots",
                "-x",
                126,
                "-y",
                32,
                "-c",
                world.project,
                *pi.argv(),
            )
            pictures = dict(play(tmux, world))
        finally:
            tmux("kill-server")
            server.shutdown()
            world.close()
            shutil.rmtree(ROOT, ignore_errors=True)
    for name, screens in pictures.items():
        picture(screens, OUTPUT / f"{name}.png")
        print(f"screenshots/{name}.png")


if __name__ == "__main__":
    main()
