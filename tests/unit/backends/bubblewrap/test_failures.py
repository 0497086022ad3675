"""A helper's failure reaches the user with the fix for its kind, whatever its words."""

import contextlib
import errno
import os

import pytest

from sandbox_core.backends.bubblewrap.bwrap import failure
from sandbox_core.backends.bubblewrap.helper import channel
from sandbox_core.backends.bubblewrap.helper.forking import SetupStep, report


def reported(error):
    ours, theirs = channel.Channel.pair()
    with contextlib.closing(ours), contextlib.closing(theirs):
        report(theirs, error)
        kind, complaint, _ = ours.receive()
    return failure(os.fsdecode(complaint), kind)


@pytest.mark.parametrize(
    ("doing", "kind", "number", "fix"),
    [
        ("one step", channel.NAMESPACE_FAILED, errno.EPERM, "max_user_namespaces"),
        ("another", channel.PROC_FAILED, errno.EPERM, "systempaths=unconfined"),
        ("binding /", channel.FAILED, errno.ENOSYS, "Linux 5.12"),
        ("binding /src/namespace", channel.FAILED, errno.EIO, "sandgate doctor"),
    ],
)
def test_the_fix_follows_the_step_that_failed(doing, kind, number, fix):
    with pytest.raises(OSError) as raised, SetupStep(doing, kind):
        raise OSError(number, "It failed")
    unavailable = reported(raised.value)
    assert unavailable.problem.endswith(f"{doing}: It failed.")
    assert fix in unavailable.fix


def test_a_fault_in_a_helper_is_named():
    assert "KeyError('binds')" in reported(KeyError("binds")).problem
