"""Sandgate inside an ordinary container, where namespaces, unshare and pidfd_getfd are all blocked."""

import os
import sys

import pytest

from tests.support.docker import IMAGE, POSSIBLE, engine  # noqa: F401
from tests.support.world import REPOSITORY, SANDGATE

pytestmark = pytest.mark.native
__test__ = POSSIBLE

SCRIPT = f"""
export HOME=/tmp/home
mkdir -p $HOME/project && cd $HOME/project
{SANDGATE} run -- sh -c 'umask 002; echo > file; mkdir folder; echo > ../outside; echo > .envrc' 2> /dev/null
stat -c '%n %a' $(ls -A) && ls ..
{SANDGATE} status | grep -o 'backend  *landlock'
{SANDGATE} stop > /dev/null
"""


def test_auto_protects_a_docker_container(engine):  # noqa: F811
    shared = {"/usr/lib", "/lib", os.path.realpath(sys.base_prefix), sys.prefix, str(REPOSITORY)}
    mounts = [f"--volume={path}:{path}:ro" for path in sorted(shared)]
    printed = engine.docker(
        "run", "--rm", "--network=none", "--tmpfs=/tmp", *mounts, IMAGE, "sh", "-c", SCRIPT
    )
    assert printed.split() == ["file", "664", "folder", "775", "project", "backend", "landlock"]
