"""What other engines and versions print. A script plays the client."""

import json
import os

import pytest

from sandbox_core.backends.docker import maintenance
from sandbox_core.backends.docker.engine import Engine, EngineFacts
from sandbox_core.backends.docker.manager import DockerManager
from sandbox_core.errors import BackendError
from sandbox_core.locations import Locations
from sandbox_core.policy.settings import ContainerSettings

NOTICE = "Flag --pause has been deprecated, and enabled by default.\n[NOTICE] {more} to come\n"
DIGEST = "0123abcd" * 8


@pytest.fixture
def client(world, monkeypatch):
    def answering(script):
        notice = world.write(world.outside / "notice", NOTICE)
        world.write(world.outside / "docker", f"#!/bin/sh\ncat {notice}\n{script}\n").chmod(0o755)
        monkeypatch.setenv("PATH", f"{world.outside}:/usr/bin:/bin")
        monkeypatch.delenv("DOCKER_HOST", raising=False)
        return Locations(str(world.project))

    return answering


@pytest.mark.parametrize("image", [f"sha256:{DIGEST}", DIGEST])
def test_a_notice_is_not_taken_for_the_images_id(client, image):
    assert Engine(client(f"echo {image}")).commit("box", "--pause=false") == image


def test_an_answer_with_nothing_but_notices_is_an_error(client):
    engine = Engine(client(""))
    with pytest.raises(BackendError, match="named no image"):
        engine.commit("box")
    with pytest.raises(BackendError, match="could not look up"):
        engine.inspect("image", "box")


def test_notices_are_no_part_of_a_description_or_a_list(client):
    locations = client("""case $1 in
        image) printf '[\\n {"Id": "x"}\\n]\\n';;
        stats) echo '{"CPUPerc": "1%", "MemUsage": "2MiB", "PIDs": "3"}';;
        ps) for last; do :; done
            echo "${last#--format=}" | sed 's/{{.Names}}/box/; s/{{.State}}/running/';;
    esac""")
    engine = Engine(locations)
    assert engine.inspect("image", "box") == {"Id": "x"}
    assert maintenance.measure(engine, "box") == "1% CPU, 2MiB, 3 processes"
    assert maintenance.prune(engine) == "Removed box."
    assert DockerManager(locations, ContainerSettings()).stop() == ["box"]


@pytest.mark.parametrize(("endpoint", "remote"), [("unix:///run/d.sock", False), ("ssh://example.com", True)])
def test_the_endpoint_is_found_among_notices(client, endpoint, remote):
    info = json.dumps({"ServerVersion": "29.0.0"})
    engine = Engine(client(f"[ $1 = info ] && echo '{info}' || echo {endpoint}"))
    assert (engine.facts.version, engine.facts.remote) == ("29.0.0", remote)


def test_podman_describes_itself_in_its_own_way(client):
    host = {"cpus": 8, "kernel": os.uname().release, "security": {"rootless": True}, "serviceIsRemote": False}
    info = json.dumps({"host": host, "version": {"Version": "5.2.1"}})
    locations = client(f"""
        echo 'Emulate Docker CLI using podman. Create /etc/containers/nodocker to quiet msg.' >&2
        case $1 in
            info) echo '{info}';;
            image) echo 'Error: box: image not known' >&2; exit 125;;
            network) echo 'Error: unable to find network bridge: network not found' >&2; exit 125;;
        esac""")
    engine = Engine(locations)
    assert engine.facts == EngineFacts("5.2.1", 8, rootless=True, native=True, remote=False)
    assert engine.inspect("image", "box") is engine.inspect("network", "bridge") is None
    assert engine.attempt("exec").stderr == ""
