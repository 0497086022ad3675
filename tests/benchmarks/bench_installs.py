"""Real packages, installed by the real tools from files on disk. Start-up is included."""

import json
import shutil
import sys
import tarfile

from tests.benchmarks.bench_files import set_aside
from tests.benchmarks.contenders import PLAIN, as_libraries, running
from tests.benchmarks.day.machine import TOOLCHAINS
from tests.benchmarks.report import Row
from tests.benchmarks.timing import interleaved, temporary_world
from tests.support import packages

ROUNDS = 5
DISTRIBUTIONS = ("textual", "httpx", "pytest")
UV_CACHE = "uv-cache"


def _write_wheels(world):
    (world.project / "wheels").mkdir()
    wheels = dict(wheel for name in DISTRIBUTIONS for wheel in packages.repacked(name).values())
    for name, content in wheels.items():
        (world.project / "wheels" / name).write_bytes(content)
    return [f"wheels/{name}" for name in wheels]


def _write_tarballs(world):
    """The packages that npm itself is made of. Each stands alone, so that no registry is needed."""
    bundled = (TOOLCHAINS / "bin/npm").resolve().parents[1] / "node_modules"
    dependencies = {}
    for number, path in enumerate(
        sorted([*bundled.glob("*/package.json"), *bundled.glob("@*/*/package.json")])
    ):
        copy = world.root / "packages" / str(number)
        shutil.copytree(path.parent, copy, ignore=shutil.ignore_patterns("node_modules"))
        manifest = json.loads(path.read_text())
        kept = {key: value for key, value in manifest.items() if not key.lower().endswith("dependencies")}
        world.write(copy / "package.json", json.dumps(kept))
        with tarfile.open(world.write(f"tarballs/{number}.tgz"), "w:gz") as archive:
            archive.add(copy, "package")
        dependencies[manifest["name"]] = f"file:../tarballs/{number}.tgz"
    return dependencies


def measure():
    with temporary_world() as world:
        world.env["PATH"] = f"{TOOLCHAINS}/bin:{world.env['PATH']}"
        wheels, dependencies = _write_wheels(world), _write_tarballs(world)

        def afresh(*others):
            set_aside(world, "out", *others)
            world.write("out/package.json", json.dumps({"dependencies": dependencies}))

        pip = [sys.executable, "-I", "-m", "pip", "install", "-q", "--no-cache-dir"]
        uv = ["uv", "pip", "install", "-q", "--python", sys.executable]
        from_disk = ["--no-index", "--no-deps", "--target", "out", *wheels]
        uv += ["--no-config", "--cache-dir", UV_CACHE, *from_disk]
        npm = ["npm", "install", "--prefix", "out", "--cache", "npm-cache", "--offline", "--silent"]
        npm += ["--no-audit", "--no-fund", "--ignore-scripts"]
        works = {
            f"`pip install` of {len(wheels)} wheels": ([*pip, *from_disk], afresh),
            "`uv pip install` of them": (uv, lambda: afresh(UV_CACHE)),
            "The same, from uv's cache": (uv, afresh),
            f"`npm install` of {len(dependencies)} packages": (npm, afresh),
        }
        tools = [sys.prefix, sys.base_prefix, str(TOOLCHAINS)]
        with as_libraries(world, readable=tools) as runners:
            return [
                Row(work, "ms", interleaved(running(runners, *argv), ROUNDS, prepare), PLAIN, 1.4)
                for work, (argv, prepare) in works.items()
            ]
