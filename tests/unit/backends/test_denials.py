import pytest

from sandbox_core.backends.denials import suspected_requests
from tests.support.policies import make_policy


def suspects(world, stderr, command=""):
    world.write(world.outside / "there")
    world.write(world.outside / "two words")
    text, command = (part.replace("OUT", str(world.outside)) for part in (stderr, command))
    found = suspected_requests(make_policy(world), text, command, str(world.project))
    return [f"{request.action} {request.target.replace(str(world.outside), 'OUT')}" for request in found]


@pytest.mark.parametrize(
    ("stderr", "command", "expected"),
    [
        ("cat: OUT/there: No such file or directory", "", "read OUT/there"),
        ("cat: 'OUT/two words': Permission denied", "", "read OUT/two words"),
        ("cat: ../../../outside/there: Operation not permitted", "", "read OUT/there"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'OUT/there'", "", "read OUT/there"),
        ("Error: EACCES: permission denied, open 'OUT/there'", "", "read OUT/there"),
        ("touch: cannot touch ‘OUT/new’: Read-only file system", "", "write OUT/new"),
        ("sh: 1: cannot create OUT/new: Directory nonexistent", "", "write OUT/new"),
        ("bash: line 1: OUT/there: No such file or directory", "echo x > OUT/there", "write OUT/there"),
    ],
)
def test_a_denial_is_noticed(world, stderr, command, expected):
    assert suspects(world, stderr, command) == [expected]


@pytest.mark.parametrize(
    "stderr",
    [
        "cat: OUT/missing: No such file or directory",
        "cat: typo: No such file or directory",
        "bash: line 1: ./script.sh: Permission denied",
        "git@example.com: Permission denied (publickey).",
        "touch: cannot touch 'OUT/no/folder': No such file or directory",
        "Reading OUT/there went well",
    ],
)
def test_an_error_that_was_not_the_sandboxs_is_left_alone(world, stderr):
    assert suspects(world, stderr) == []
