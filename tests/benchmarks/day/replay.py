"""Runs on the day's machine: works through some sections, and prints a JSON line for each step."""

import contextlib
import json
import re
import ssl
import subprocess
import sys
import tempfile
import time

from tests.benchmarks.day import git_host, machine, steps_git, steps_machine, steps_toolchains
from tests.benchmarks.day.step import Step
from tests.support.answering import Answerer
from tests.support.registry import Registry
from tests.support.servers import Servers
from tests.support.world import SANDGATE, World

SECTIONS = {
    "git": steps_git.GIT,
    "repos": steps_git.REPOS,
    "pip": steps_toolchains.PIP,
    "uv": steps_toolchains.UV,
    "npm": steps_toolchains.NPM,
    "server": steps_toolchains.SERVER,
    "pnpm": steps_toolchains.PNPM,
    "yarn": steps_toolchains.YARN,
    "bun": steps_toolchains.BUN,
    "cargo": steps_toolchains.CARGO,
    "go": steps_toolchains.GO,
    "java": steps_toolchains.JAVA,
    "maven": steps_toolchains.MAVEN,
    "gradle": steps_toolchains.GRADLE,
    "postgres": steps_machine.POSTGRES,
    "system": steps_machine.SYSTEM,
    "browser": steps_machine.BROWSER,
    "grants": steps_machine.GRANTS,
}
STEP_SECONDS = 120

_OUR_PLACES = r"/|localhost:|127\.0\.0\.1:|[\w.]+\.example\.com:"
_BASH = ("bash", "-euo", "pipefail", "-c")
_GIT_CONFIG = """
[user]
name = Day
email = day@example.com
[init]
defaultBranch = main
[credential]
helper = store
"""


def _move_in(root, servers):
    """A new user, with the tools' settings and no caches, and the hosts that those settings name."""
    world = World(root)
    del world.env["SANDGATE_TMPDIR"]
    world.env["PATH"] = f"{machine.TOOLCHAINS}/bin:/usr/bin:/bin"
    # These tools bring their own list of authorities.
    for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO"):
        world.env[name] = str(machine.CERTIFICATES)
    world.env["REMOTES"] = str(world.root / "remotes")
    # No preset knows the folder that the benchmark installs into.
    world.configure(filesystem={"allowRead": [".", str(machine.TOOLCHAINS)]})
    world.write(world.home / ".gitconfig", _GIT_CONFIG)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(world.root / "keys/server.crt", world.root / "keys/server-key")
    servers.start(git_host.serving(world.env["REMOTES"]), (machine.GIT_ADDRESS, 443), tls)
    Registry(servers, (machine.REGISTRY_ADDRESS, 443), tls).write_settings(world.home)
    with (world.home / ".npmrc").open("a") as settings:
        settings.write("//private.example.com/:_authToken=dummy\n")
    return world


def _bash(world, script, project, through=()):
    """Its status and output. That goes to a file, which a background job may keep open."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        argv = ["timeout", "-k", "5", str(STEP_SECONDS), *through, *_BASH, script]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        status = subprocess.run(argv, cwd=project, env=world.env, **streams).returncode
        output.seek(0)
        return status, output.read()


def _answer(prompt, wanted):
    if prompt["action"] == "connect" and not re.match(_OUR_PLACES, prompt["target"]):
        return "abort"
    offered = prompt.get("answers") or [wanted]
    return next((answer for answer in (wanted, "session", "once") if answer in offered), "abort")


def _do(world, step, answerer_for):
    project = world.home / "work" / step.project
    project.mkdir(exist_ok=True)
    status, output = _bash(world, step.before, project)
    if status:
        return {"failure": "what comes before it failed", "output": output, "prompts": [], "seconds": 0}
    if answerer := answerer_for(project):
        answerer.choose = lambda prompt: _answer(prompt, step.answer)
    started = time.monotonic()
    status, output = _bash(world, step.script, project, (SANDGATE, "run", "--") if answerer else ())
    seconds, failure = time.monotonic() - started, f"status {status}" if status else ""
    if not failure and (checked := _bash(world, f"set -x; {step.after}", project))[0]:
        failure, output = "its result is wrong", output + checked[1]
    prompts = answerer.take() if answerer else []
    return {"failure": failure, "output": output, "prompts": prompts, "seconds": seconds}


def work_through(world, steps, sandboxed):
    answerers = {}
    with contextlib.ExitStack() as section:

        def answerer_for(project):
            if sandboxed and project not in answerers:
                section.callback(world.sandgate, "stop", cwd=project)
                answerers[project] = section.enter_context(Answerer(world, None, project))
            return answerers.get(project)

        for step in steps:
            yield {"step": step.name, **_do(world, step, answerer_for)}


def plan(names):
    """Each section's steps. What names no section is a script, and those make up a last one."""
    scripts = [text for text in names if text not in SECTIONS]
    own = [Step(f"Script {number}", "own", text) for number, text in enumerate(scripts, 1)]
    return {name: SECTIONS[name] for name in SECTIONS if name in names} | ({"own": own} if own else {})


def _main(root, mode, *names):
    with Servers() as servers, contextlib.closing(_move_in(root, servers)) as world:
        for name, steps in plan(names).items():
            for result in work_through(world, steps, sandboxed=mode == "sandboxed"):
                print(json.dumps({"section": name, **result}), flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
