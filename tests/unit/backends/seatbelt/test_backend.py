"""What surrounds the profile. Stand-ins play `sandbox-exec` and `log`, so nothing here is confined."""

import json
import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sandbox_core.backends.seatbelt import user_folders
from sandbox_core.backends.seatbelt.backend import SeatbeltBackend
from sandbox_core.backends.seatbelt.denial_log import refused_requests
from sandbox_core.backends.seatbelt.probe import try_backend
from sandbox_core.backends.seatbelt.profile import Profile
from sandbox_core.config.load.ignore_files import IgnoreFile
from sandbox_core.errors import BackendError
from sandbox_core.policy.types import Action, Level
from tests.support.any_backend import Running
from tests.support.policies import ScriptedGatekeeper, make_policy
from tests.support.seatbelt import Sandbox
from tests.support.world import eventually

SANDBOX_EXEC = """\
import json, os, re, sys
end = sys.argv.index("--")
text, parameters = sys.argv[2], dict(word.split("=", 1) for word in sys.argv[4:end:2])
here = os.path.dirname(sys.argv[0])
json.dump([text, parameters], open(here + "/profile", "w"))
os.environ["TAG"] = re.search('with message "(.*?)"', text)[1]
os.execv(sys.argv[end + 1], sys.argv[end + 1 :])
"""


@pytest.fixture
def backend(world, monkeypatch):
    (world.outside / "T").mkdir()
    monkeypatch.setattr(user_folders, "system_folders", lambda: [f"{world.outside}/T"])
    events = world.outside / "events"
    os.mkfifo(events)
    wrapper = world.write(world.outside / "sandbox-exec", f"#!{sys.executable} -IS\n{SANDBOX_EXEC}")
    log = world.write(world.outside / "log", f"#!/bin/sh\necho Filtering; exec cat <> {events}\n")
    for program in (wrapper, log):
        program.chmod(0o755)
    made = SeatbeltBackend(str(wrapper), str(log))
    yield made
    made.close()


def run(backend, world, policy, script):
    running = Running(backend, ["sh", "-c", script], ScriptedGatekeeper(policy), world)
    result = running.result()
    running.close()
    return running.process, result, Sandbox(Profile(*json.loads((world.outside / "profile").read_text())))


def test_a_command_gets_the_proxy_and_a_profile_that_knows_the_project(backend, world):
    world.write("a/b/.env")
    world.write("c/ignored")
    world.write("free/file")
    policy = make_policy(world, deny_read=[".env"])
    ignores = (IgnoreFile(f"{world.project}/.playpenignore", b"ignored\n"),)
    policy = replace(policy, files=replace(policy.files, ignores=ignores))
    process, result, sandbox = run(backend, world, policy, 'echo "${HTTPS_PROXY##*:}"')
    assert sandbox.allows("network-outbound", address=("localhost", int(result.stdout)))
    movable = [
        name
        for name in ("a", "a/b", "c", "free")
        if sandbox.allows("file-write-unlink", f"{world.project}/{name}", folder=True)
    ]
    assert movable == ["free"]
    assert not sandbox.allows("file-read-data", f"{world.project}/c/ignored")
    assert process.outlived_access(policy) == []
    narrower = make_policy(world, allow_write=[], deny_read=[".env", "*.key"], level=Level.READ)
    assert len(process.outlived_access(narrower)) == 3


def test_a_failed_commands_denials_are_noticed(backend, world, monkeypatch):
    def until_logged(seconds):
        eventually(lambda: any(backend._log._denials.values()))

    monkeypatch.setattr("sandbox_core.backends.seatbelt.backend.time", SimpleNamespace(sleep=until_logged))
    wanted = world.write(world.outside / "a file")
    event = json.dumps({"eventMessage": f"Sandbox: cat(12) deny(1) file-read-data {wanted}\n%s"})
    script = (
        f"printf '{event.replace(chr(92), chr(92) * 2)}\\n' other \"$TAG\" >> {world.outside}/events; exit 1"
    )
    _, result, _ = run(backend, world, make_policy(world), script)
    assert [(request.action, request.target) for request in result.gatekeeper.notices] == [
        (Action.READ, str(wanted))
    ]


def test_a_command_exits_even_if_its_denials_cannot_be_reported(backend, world, monkeypatch, caplog):
    monkeypatch.setattr("sandbox_core.backends.seatbelt.backend.refused_requests", None)
    assert run(backend, world, make_policy(world), "true")[1].status == 0
    assert "TypeError" in caplog.text


def test_denials_become_requests_that_a_grant_can_cover(world):
    project = world.project
    denials = [
        ("file-write-create", f"{project}/new/.git"),
        ("file-write-create", f"{project}/.vscode"),
        ("file-write-data", f"{world.outside}/out"),
        ("file-read-data", f"{world.outside}/missing"),
        ("file-read-data", str(world.write(world.home / ".CFUserTextEncoding"))),
        ("file-read-data", str(world.write(world.home / ".npmrc"))),
        ("mach-lookup", "/not-a-file"),
    ]
    targets = [request.target for request in refused_requests(make_policy(world), denials)]
    assert targets == [f"{project}/new/.git/config", f"{project}/.vscode", f"{world.outside}/out"]


def test_a_profile_that_seatbelt_rejects_runs_nothing(backend, world):
    world.write(
        world.outside / "sandbox-exec", "#!/bin/sh\necho 'sandbox_apply: not permitted' >&2; exit 71\n"
    )
    with pytest.raises(BackendError, match="sandbox_apply"):
        run(backend, world, make_policy(world), "touch ran")
    assert not (world.project / "ran").exists()


def test_a_pattern_that_seatbelt_finds_too_long_names_the_list(backend, world):
    complaint = "sandbox-exec: data object length 70173 exceeds maximum (65535)"
    world.write(world.outside / "sandbox-exec", f"#!/bin/sh\necho '{complaint}' >&2; exit 65\n")
    with pytest.raises(BackendError, match="denyWrite has 9 entries"):
        run(backend, world, make_policy(world, deny_write=[f"./{n}" for n in range(9)]), "true")


def test_mktemp_gets_a_corner_of_the_users_temp_folder_for_the_session(backend, world):
    _, result, sandbox = run(backend, world, make_policy(world), 'printf %s "$DIRHELPER_USER_DIR_SUFFIX"')
    corner = world.outside / "T" / result.stdout
    assert result.stdout and corner.is_dir()
    for operation in ("file-read-data", "file-write-create"):
        assert sandbox.allows(operation, f"{corner}/tmp.abc")
        assert not sandbox.allows(operation, f"{corner.parent}/tmp.abc")
    assert not sandbox.allows("file-write-unlink", str(corner), folder=True)
    backend.close()
    assert not corner.exists()


def test_the_doctor_finds_out_a_sandbox_that_confines_nothing(backend, world):
    checks = try_backend(backend, world.locations, "A fix.")
    passed = [check.name for check in checks if check.passed]
    assert passed == ["sandbox-exec", "read", "write", "mktemp", "pty", "connection"], checks
    assert [check.detail.endswith("is not refused.") for check in checks if not check.passed] == [True] * 5
