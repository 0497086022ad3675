"""Real programs, in the real sandbox, with no set-up of their own.

Their servers are on 127.0.0.2, which NO_PROXY does not name, so the proxy carries them.
"""

import getpass
import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.keys import wait_for_ssh_agent
from tests.support.servers import answer_http, make_certificate, read_head
from tests.support.world import TOOLS

pytestmark = pytest.mark.native

HOST = "127.0.0.2"
PYTHON = sys.executable
UV = str(Path(sys.executable).parent / "uv")
URLOPEN = "import sys, urllib.request as u; sys.stdout.buffer.write(u.urlopen(sys.argv[1]).read())"


def succeeds(result):
    assert result.returncode == 0, result.stderr
    assert "[sandgate]" not in result.stderr
    return result.stdout


def allow(world, *hosts, **network):
    world.configure(
        filesystem={"allowRead": [".", sys.prefix, sys.base_prefix, str(TOOLS.parent)]},
        network={"allowedDomains": list(hosts), **network},
    )


@pytest.fixture
def site(world, servers):
    """The https:// address of `world.outside`. The sandbox allows it and trusts its certificate."""
    # Behind a proxy, npm checks an IP address's certificate against "localhost".
    certificate, tls = make_certificate(world.project, [f"IP:{HOST}", "DNS:localhost"])
    trusting = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS")
    world.env |= dict.fromkeys(trusting, str(certificate))
    port = servers.files(world.outside, (HOST, 0), tls).port
    world.write(world.outside / "hello", "hello\n")
    # Whatever the machine says about indexes and registries does not apply.
    world.env |= {"PIP_CONFIG_FILE": "/dev/null", "UV_NO_CONFIG": "1", "npm_config_fetch_retries": "0"}
    allow(world, f"{HOST}:{port}")
    return f"https://{HOST}:{port}"


@pytest.fixture
def repository(world):
    world.write(world.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    world.write(world.outside / "source/file", "content\n")
    script = "cd source; git init -qb main; git add .; git commit -qm one; git clone -q --bare . ../repo.git"
    script += "; git -C ../repo.git update-server-info"
    subprocess.run(["sh", "-ec", script], cwd=world.outside, env=world.env, check=True)
    return world.outside / "repo.git"


@pytest.mark.parametrize(
    "client",
    [
        'curl -fsS "$0"',
        'curl -fsS -x "$SANDGATE_SOCKS_PROXY" "$0"',
        f'{PYTHON} -c "{URLOPEN}" "$0"',
        """node -e 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))' "$0" """,
    ],
    ids=["curl", "curl over SOCKS", "python", "node"],
)
def test_fetching_over_https_and_http(world, servers, site, client):
    plain = servers.files(world.outside, (HOST, 0))
    allow(world, HOST)
    for address in (site, f"http://{HOST}:{plain.port}"):
        result = world.sandgate("run", "--", "sh", "-c", client, f"{address}/hello")
        assert (succeeds(result), result.stderr) == ("hello\n", "")


@pytest.mark.parametrize(
    "installer",
    [f"{PYTHON} -m pip install --no-cache-dir", f"{UV} pip install --no-cache -p {PYTHON}"],
    ids=["pip", "uv"],
)
def test_installing_a_python_package(world, site, installer):
    index = world.outside / "simple/tiny"
    index.mkdir(parents=True)
    with zipfile.ZipFile(index / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    succeeds(world.shell(f"{installer} --target installed --index-url {site}/simple/ tiny"))
    assert (world.project / "installed/tiny.py").exists()


def test_installing_an_npm_package(world, site):
    manifest = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(world.outside / "tiny.tgz", "w:gz") as archive:
        archive.add(world.write(world.root / "package.json", json.dumps(manifest)), "package/package.json")
    versions = {"1.0.0": {**manifest, "dist": {"tarball": f"{site}/tiny.tgz"}}}
    world.write(world.outside / "tiny", json.dumps({"name": "tiny", "versions": versions}))
    world.write("package.json", "{}")
    succeeds(world.shell(f"npm install --no-audit --cafile server.crt --registry {site} tiny@1.0.0"))
    assert (world.project / "node_modules/tiny/package.json").exists()


def test_git_over_https(world, site, repository):
    assert "refs/heads/main" in succeeds(world.shell(f"git ls-remote {site}/repo.git"))


@pytest.fixture
def sshd(world, servers):
    """The port of a real sshd, and the options with which `ssh` logs in to it by `world.root/key`."""
    for name in ("key", "host-key"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", world.root / name], check=True)
    settings = f"HostKey {world.root}/host-key\nAuthorizedKeysFile {world.root}/key.pub\nStrictModes no\n"
    config = world.write(world.root / "sshd_config", settings + "UsePAM no\n")
    if getpass.getuser() == "root":
        Path("/run/sshd").mkdir(exist_ok=True)

    def serve(connection):
        subprocess.run(["/usr/sbin/sshd", "-iqf", config], stdin=connection, stdout=connection)

    port = servers.start(serve, (HOST, 0)).port
    world.write("known_hosts", f"[{HOST}]:{port} {(world.root / 'host-key.pub').read_text()}")
    return port, f"-F none -o BatchMode=yes -o UserKnownHostsFile={world.project}/known_hosts"


def test_git_over_ssh_with_the_users_agent(world, sshd, repository):
    port, options = sshd
    world.env |= {"GIT_SSH_COMMAND": f"ssh {options}", "SSH_AUTH_SOCK": str(world.root / "agent")}
    url = f"ssh://{getpass.getuser()}@{HOST}:{port}{repository}"
    start_agent = ["ssh-agent", "-D", "-a", world.env["SSH_AUTH_SOCK"]]
    with subprocess.Popen(start_agent, stdout=subprocess.PIPE) as agent:
        try:
            wait_for_ssh_agent(world.env)
            subprocess.run(["ssh-add", "-q", world.root / "key"], env=world.env, check=True)

            allow(world, deniedDomains=[HOST])
            assert (
                f"Sandgate: {HOST}:{port} is denied by {HOST}" in world.shell(f"git ls-remote {url}").stderr
            )
            allow(world, f"{HOST}:{port}")
            assert "Permission denied" in world.shell(f"git ls-remote {url}").stderr

            allow(world, f"{HOST}:{port}", forwardSshAgent=True)
            subprocess.run(["git", "init", "-q"], cwd=world.project, env=world.env, check=True)
            script = f"git pull -q {url} main; head -c 2000000 /dev/urandom > big; git add big"
            succeeds(world.shell(f"set -e; {script}; git commit -qm two; git push -q {url} HEAD:main"))
        finally:
            agent.terminate()
    pushed = subprocess.check_output(["git", "-C", repository, "show", "main:big"])
    assert pushed == (world.project / "big").read_bytes()


def test_plain_ssh_through_the_proxy(world, sshd):
    port, options = sshd
    world.write("identity", (world.root / "key").read_text()).chmod(0o600)
    allow(world, f"{HOST}:{port}")
    command = f'ssh {options} -i identity -p {port} -o "ProxyCommand=$SANDGATE_SSH_PROXY" {HOST} echo hello'
    assert succeeds(world.shell(command)) == "hello\n"


def test_the_users_own_proxy_is_honoured(world, servers):
    heads = []

    def upstream(connection):
        heads.append(read_head(connection))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        answer_http(b"through")(connection)

    world.env["https_proxy"] = f"http://me:hunter2@127.0.0.1:{servers.start(upstream).port}"
    allow(world, "example.invalid")
    assert (
        succeeds(world.shell("curl -fsSp http://example.invalid:8080/; env | grep hunter2; true"))
        == "through"
    )
    assert heads[0].startswith(b"CONNECT example.invalid:8080 ") and b"bWU6aHVudGVyMg==" in heads[0]


def test_git_stores_no_proxy_password(world, site, repository):
    with open(world.home / ".gitconfig", "a") as config:
        config.write("[credential]\nhelper = store\nhelper = !echo >>helper-ran\n")
    succeeds(world.shell(f"git ls-remote {site}/repo.git"))
    assert not (world.home / ".git-credentials").exists()
    assert not (world.project / "helper-ran").exists()
