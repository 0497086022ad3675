import os
import resource
import subprocess
import sys

import pytest

from sandbox_core.backends.docker.view import threads

if sys.platform == "linux":

    @pytest.fixture
    def tags():
        made = threads.ThreadTags()
        yield made
        made.close()

    def test_a_tag_is_read_afresh_and_ends_with_its_thread(tags):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
            assert tags.tag_of(child.pid) is None
            for tag in (1 << 40, 7):
                resource.prlimit(child.pid, resource.RLIMIT_RSS, (1024, tag * 1024))
                assert tags.tag_of(child.pid) == tag
        with pytest.raises(PermissionError):
            tags.tag_of(child.pid)

    def test_only_so_many_threads_are_remembered(tags, monkeypatch):
        monkeypatch.setattr(threads, "MAX_THREADS", 1)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
            tags.tag_of(os.getpid())
            before = len(os.listdir("/proc/self/fd"))
            assert [tags.tag_of(pid) for pid in (child.pid, os.getpid())] == [None, None]
            assert len(os.listdir("/proc/self/fd")) == before
