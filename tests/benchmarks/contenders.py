"""Sandgate and what it is measured against, each set up to write in the project and nowhere else."""

import compileall
import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sysconfig
import venv
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from unittest import mock

from sandbox_core import Sandbox
from tests.benchmarks.report import SUBJECT
from tests.support.world import REPOSITORY, TOOLS, World

PLAIN, RUNTIME, CODEX = "bubblewrap", "sandbox-runtime", "Codex"
PEERS = REPOSITORY / ".tools" / "peers"
PACKAGES = ("@anthropic-ai/sandbox-runtime@0.0.84", "@openai/codex@0.177.3")

# Runs a command to its end, and fails if the command does.
Runner = Callable[[Sequence[str]], object]


@cache
def _install_peers() -> None:
    path = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
    if not (PEERS / "node_modules").exists() and (npm := shutil.which("npm", path=path)):
        options = ["--silent", "--no-audit", "--no-fund", "--no-package-lock", "--prefix", PEERS]
        subprocess.run([npm, "install", *options, *PACKAGES], env={**os.environ, "PATH": path})


def peer_program(name: str) -> str | None:
    """`codex` or `srt`, installed on first use. Codex's is the native binary, without its Node wrapper."""
    _install_peers()
    if name == "srt" and not shutil.which("socat"):
        return None
    pattern = "@openai/codex-*/vendor/*/bin/codex" if name == "codex" else f".bin/{name}"
    return next(map(str, (PEERS / "node_modules").glob(pattern)), None)


def _through(world: World, words: Sequence[object]) -> Runner:
    def run(argv):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        done = subprocess.run([*map(str, words), *argv], cwd=world.project, env=world.env, **pipes)
        assert done.returncode == 0, f"{words[0]}: {done.stderr.decode(errors='replace')}"

    return run


def plain_bubblewrap(world: World) -> Runner:
    places = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for writable in (world.project, world.root / "tmp"):
        places += ["--bind", writable, writable]
    options = [
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--setenv",
        "TMPDIR",
        world.root / "tmp",
    ]
    return _through(world, [shutil.which("bwrap"), *places, *options, "--"])


def _codex(world: World, denied: Sequence[str]) -> Runner | None:
    if not (codex := peer_program("codex")):
        return None
    lines = ['default_permissions = "bench"', "[permissions.bench]", 'extends = ":workspace"']
    if denied:
        lines += [
            '[permissions.bench.filesystem.":workspace_roots"]',
            *(f'"{glob}" = "deny"' for glob in denied),
        ]
    world.write(world.home / ".codex/config.toml", "\n".join(lines))
    return _through(world, [codex, "sandbox", "-P", "bench", "--"])


def _runtime_settings(world: World, denied: Sequence[str]) -> Path:
    settings = {
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {
            "denyRead": list(denied),
            "allowWrite": [".", str(world.root / "tmp")],
            "denyWrite": [],
        },
    }
    world.env["CLAUDE_CODE_TMPDIR"] = str(world.root / "tmp")
    return world.write(world.root / "srt.json", json.dumps(settings))


@contextlib.contextmanager
def _runtime_library(world: World, denied: Sequence[str]) -> Iterator[Runner | None]:
    if not peer_program("srt"):
        yield None
        return
    package = PEERS / "node_modules/@anthropic-ai/sandbox-runtime/dist/index.js"
    argv = ["node", Path(__file__).with_name("runtime_driver.mjs"), package, _runtime_settings(world, denied)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=world.project, env=world.env, **pipes) as driver:

        def works(argv):
            print(json.dumps(shlex.join(argv)), file=driver.stdin, flush=True)
            return driver.stdout.readline() == "0\n"

        def run(argv):
            assert works(argv), f"{RUNTIME} failed to run {argv}"

        # On a busy machine it can give up waiting for its own socat.
        yield run if works(["true"]) else None


@contextlib.contextmanager
def live_sandbox(world: World, **options) -> Iterator[Sandbox]:
    with mock.patch.dict(os.environ, world.env, clear=True):
        sandbox = Sandbox(world.project, **options)
    with sandbox:
        yield sandbox


@contextlib.contextmanager
def as_libraries(
    world: World, denied: Sequence[str] = (), readable: Sequence[str] = (), **options
) -> Iterator[dict[str, Runner | None]]:
    """Each in its quickest form, with the globs in `denied` closed. Plain bubblewrap closes nothing."""
    world.configure(filesystem={"allowRead": [".", *readable], "denyRead": denied, "denyWrite": denied})
    with live_sandbox(world, **options) as sandbox, _runtime_library(world, denied) as runtime:

        def sandgate(argv):
            result = sandbox.run(argv, env=world.env)
            assert (result.status, result.footer) == (0, ""), result

        yield {
            PLAIN: plain_bubblewrap(world),
            SUBJECT: sandgate,
            RUNTIME: runtime,
            CODEX: _codex(world, denied),
        }


def installed_sandgate(world: World) -> Path:
    """The checkout as a wheel lays it out. An editable install's import hook would double the start-up."""
    prefix = world.root / "installed"
    venv.create(prefix, symlinks=True)
    (packages,) = prefix.glob("lib/python*/site-packages")
    for source, name in (("sandbox_core", "sandbox_core"), ("app", "sandgate_app")):
        shutil.copytree(REPOSITORY / source, packages / name, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(packages, quiet=1)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # As uv and current pip write it. Before pip 25.2, the script also imported `re`.
    launcher = "import sys\nfrom sandgate_app.cli.main import main\nsys.exit(main())\n"
    script = world.write(prefix / "bin/sandgate", f"#!{prefix}/bin/python\n{launcher}")
    script.chmod(0o755)
    return script


def as_command_lines(world: World) -> dict[str, Runner | None]:
    srt = peer_program("srt")
    return {
        PLAIN: plain_bubblewrap(world),
        SUBJECT: _through(world, [installed_sandgate(world), "run", "--"]),
        RUNTIME: srt and _through(world, [srt, "--settings", _runtime_settings(world, ()), "--"]),
        CODEX: _codex(world, ()),
    }


def running(runners: dict[str, Runner | None], *argv: object) -> dict[str, Callable[[], object] | None]:
    """The same command for each, as `timing.interleaved` takes them."""
    words = list(map(str, argv))
    return {name: runner and (lambda runner=runner: runner(words)) for name, runner in runners.items()}


def fill_project(world: World, files: int = 50_000) -> None:
    """Small source files, 25 to a folder and three folders deep, and a few that look like secrets."""
    for number in range(files):
        folder = world.project / f"src/p{number // 2500}/m{number // 25 % 100}"
        if number % 25 == 0:
            folder.mkdir(parents=True)
        (folder / f"f{number}.py").write_text(f"def function_{number}():\n    return {number}\n" * 8)
    for name in (".env", "src/p3/.env", "src/p7/m5/server.pem"):
        world.write(name, "dummy\n")
    world.write(".gitignore", ".env\n*.pem\n")
