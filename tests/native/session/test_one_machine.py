"""Servers and jobs, through the real command line."""

import glob
import os
import subprocess

import pytest

from tests.support.any_backend import Sleeper
from tests.support.servers import Servers
from tests.support.world import SANDGATE, eventually

pytestmark = pytest.mark.native
on_each_backend = pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])


@on_each_backend
def test_a_timeout_spares_an_earlier_job_and_the_sessions_end_does_not(world, backend):
    world.configure(backend=backend)
    job, late = Sleeper(), Sleeper()
    assert world.shell(f"setsid {job} >/dev/null 2>&1 &").returncode == 0
    assert world.shell(f"setsid {late} & {late}", "--timeout", "0.3").returncode == 124
    eventually(lambda: not late.count())
    assert job.count() == 1
    world.sandgate("stop")
    eventually(lambda: not job.count())


@on_each_backend
def test_a_second_postgres_refuses_a_data_folder_that_is_in_use(world, backend):
    world.configure(backend=backend)
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    env = {**world.env, "PATH": f"{programs}:{world.env['PATH']}", "PGDATA": "data"}
    # postgres will not run as root, so root has a namespace in which it seems to be someone else.
    as_user = ["unshare", "--map-user=1", "--map-group=1"] if os.getuid() == 0 else []
    script = """
        sandgate=$1 options="-k '' -h 127.0.0.1 -p $2"
        initdb --no-sync -A trust -U someone >/dev/null
        $sandgate run -- pg_ctl -s -l log -o "$options" start
        $sandgate run --timeout 10 -- sh -c "postgres $options" || echo refused
        $sandgate run -- pg_ctl -s -m immediate stop && echo stopped
    """
    with Servers() as servers:
        port = servers.reserved_port()
        argv = [*as_user, "sh", "-ec", script, "sh", SANDGATE, str(port)]
        done = subprocess.run(argv, cwd=world.project, env=env, capture_output=True, text=True, timeout=90)
    assert done.stdout.split() == ["refused", "stopped"], done.stderr
    assert 'lock file "postmaster.pid" already exists' in done.stderr


def test_lsof_still_names_a_job_after_each_kind_of_grant(world):
    job = world.shell("sleep 300 >log 2>&1 & echo $!").stdout
    for grant in (("read", world.outside), ("write", world.outside), ("connect", "example.com")):
        assert world.sandgate("allow", *grant, "--scope", "session").returncode == 0
        assert world.shell("lsof -t log").stdout == job, grant
    assert world.shell("lsof -t log", "--sandbox", "r").stdout == ""
