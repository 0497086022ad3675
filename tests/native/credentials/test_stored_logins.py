"""The logins in ~/.npmrc and ~/.netrc are offered with no config."""

import base64

import pytest

from tests.support.answering import Answerer
from tests.support.forge import BASIC, DUMP, TOKEN, USER, about_credentials, allow_credentials, assert_absent
from tests.support.logins import NETWORK, write_netrc
from tests.support.world import TOOLS

pytestmark = pytest.mark.native

REGISTRY = "//npm.example.com/"
NPM = "npm --cache $TMPDIR/npm --no-audit --no-fund"


def write_npmrc(world, lines, **settings):
    world.write(world.home / ".npmrc", f"registry=https:{REGISTRY}\n{lines}\n")
    world.write("package.json", '{"name": "mine", "version": "1.0.0"}')
    world.configure(filesystem={"allowRead": [".", str(TOOLS.parent)]}, network=NETWORK, **settings)


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_npm_installs_and_publishes_after_one_prompt(world, forge, backend):
    write_npmrc(world, f"{REGISTRY}:_authToken={TOKEN}", backend=backend)
    with Answerer(world, allow_credentials) as user:
        result = world.shell(f"{NPM} install private && {NPM} publish; {DUMP} true", errors="replace")
        assert about_credentials(user.take()) == [("credential", "npm:npm.example.com")]
    assert (world.project / "node_modules/private/package.json").exists(), result.stderr
    assert "PUT" in [method for method, _, _ in forge.seen]
    assert set(forge.logins) == {f"Bearer {TOKEN}"}
    assert_absent(result)


@pytest.mark.parametrize(
    ("lines", "login"),
    [
        (f"{REGISTRY}:_auth={BASIC[6:]}", BASIC),
        (
            f'{REGISTRY}:username={USER}\n{REGISTRY}:_password="{base64.b64encode(TOKEN.encode()).decode()}"',
            BASIC,
        ),
        (f"{REGISTRY}:_authToken=${{NPM_TOKEN}}", f"Bearer {TOKEN}"),
    ],
    ids=["auth", "password", "variable"],
)
def test_npms_other_forms_of_login(world, forge, lines, login):
    write_npmrc(world, lines, allowedCredentials=["npm:npm.example.com"])
    result = world.shell(f"{NPM} view private version; cat ~/.npmrc; env", env={"NPM_TOKEN": TOKEN})
    assert forge.logins == [login], result.stderr
    assert_absent(result)


def test_refused_a_public_package_still_installs(world, forge):
    write_npmrc(world, f"{REGISTRY}:_authToken={TOKEN}")
    assert world.shell(f"{NPM} install public").returncode == 0
    assert set(forge.logins) == {None}


def test_netrc_serves_curl_python_and_git_after_one_prompt(world, forge):
    write_netrc(world)
    forge.create()
    world.write(
        "client.py",
        "import netrc, os\nprint(netrc.netrc(os.environ['NETRC']).authenticators('api.example.com')[2])",
    )
    script = f"""
        python3 client.py; curl -sS --netrc https://api.example.com/echo
        git ls-remote https://api.example.com/team/app.git || exit; {DUMP} true"""
    with Answerer(world, allow_credentials) as user:
        result = world.shell(script, errors="replace")
        assert about_credentials(user.take()) == [("credential", "netrc:api.example.com")]
    assert result.stdout.startswith("sandgate")
    assert (result.returncode, forge.logins[0], forge.logins[-1]) == (0, BASIC, BASIC)
    assert_absent(result)


def test_a_denied_file_offers_nothing(world, forge):
    files = [{"path": "~/.netrc", "mode": "deny"}]
    write_netrc(world, credentials={"files": files}, allowedCredentials=["netrc:*"])
    result = world.shell('cat ~/.netrc "$NETRC"; curl -sS --netrc-optional https://api.example.com/echo')
    assert (result.stdout, forge.logins) == ("<>", [None])


def test_a_client_that_pins_works_again_without_the_login(world, forge, connect):
    write_netrc(world)
    connect("panel")
    pinned = f"curl -sS --cacert {forge.certificate} https://api.example.com/echo"
    assert "Run it again" in world.shell(pinned).stderr
    assert world.shell(pinned).stdout == "<>"
