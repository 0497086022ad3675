"""pi's file tools and its shell share one private /tmp."""

import os
import tempfile

import pytest

from tests.support.pi import ALL_TOOLS, call

pytestmark = pytest.mark.native


@pytest.mark.parametrize("root", ["/tmp", "/var/tmp"])
def test_the_tools_and_the_shell_see_the_same_files(world, pi, root):
    world.configure(approvalPolicy="never")
    folder = f"{root}/{world.root.name}-scratch"
    results = pi.start(*ALL_TOOLS).run(
        call("write", path=f"{folder}/a.txt", content="one\n"),
        call("bash", command=f"cat {folder}/a.txt; echo two >{folder}/b.txt; ln -s {folder}/b.txt link"),
        call("edit", path="link", edits=[{"oldText": "two", "newText": "three"}]),
        call("grep", pattern="three", path=folder),
        call("find", pattern="b*", path=folder),
        call("ls", path=root),
    )
    signs = ("wrote", "one", "replaced", "b.txt:1: three", "b.txt", os.path.basename(folder))
    assert [sign for sign, result in zip(signs, results, strict=True) if sign not in result.text] == []
    assert not os.path.exists(folder)


def test_the_hosts_file_and_a_link_out_still_need_a_grant(world, pi):
    world.configure(approvalPolicy="never")
    secret = world.write(world.outside / "secret", "SECRET")
    with tempfile.NamedTemporaryFile("w+", dir="/tmp") as hosts:
        print("SECRET", file=hosts, flush=True)
        read, _, linked, written = pi.start(*ALL_TOOLS).run(
            call("read", path=hosts.name),
            call("bash", command=f"ln -s {secret} /tmp/link"),
            call("read", path="/tmp/link"),
            call("write", path=hosts.name, content="mine"),
        )
        hosts.seek(0)
        assert (read.failed, linked.failed, written.failed, hosts.read()) == (True, True, False, "SECRET\n")
    assert "sandgate allow read" in read.text
