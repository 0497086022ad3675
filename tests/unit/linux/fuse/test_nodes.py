import errno
from stat import S_IFDIR, S_IFREG

import pytest

from sandbox_core.linux.fuse.nodes import NodeTable
from sandbox_core.linux.fuse.protocol import ROOT


@pytest.fixture
def table():
    return NodeTable("/project")


def walk(table, path, inode=1):
    *folders, name = path.split("/")
    node = table[ROOT]
    for folder in folders:
        node = table.look_up(node, folder, S_IFDIR, inode)
    return table.look_up(node, name, S_IFREG, inode)


def is_stale(use):
    with pytest.raises(OSError) as raised:
        use()
    return raised.value.errno == errno.ESTALE


def test_a_replaced_file_gets_a_new_node_and_a_replaced_folder_does_not(table):
    old, new = walk(table, "a/file", inode=1), walk(table, "a/file", inode=2)
    assert table[old.number] is old is not new
    assert is_stale(old.current_path)
    assert new.parent.lookups == 2
    table.forget(old.number, 1)
    assert walk(table, "a/file", inode=2) is new


def test_a_node_lasts_until_every_look_up_is_forgotten(table):
    node, _ = walk(table, "file"), walk(table, "file")
    table.forget(node.number, 1)
    assert table[node.number] is node
    table.forget(node.number, 1)
    assert is_stale(lambda: table[node.number])
    assert walk(table, "file").number != node.number
    table.forget(ROOT, 100)
    assert table[ROOT].path == "/project"


def test_a_move_takes_along_what_is_below_and_displaces_what_was_there(table):
    moved, displaced = walk(table, "a/b/file"), walk(table, "longer/c/file")
    target = displaced.parent.parent
    table.move(table[ROOT], "a", target, "c")
    assert moved.current_path() == "/project/longer/c/b/file"
    assert is_stale(displaced.current_path)
    table.forget(target.children["c"].number, 1)
    assert target.children == {}


def test_nothing_below_a_removed_folder_has_a_path(table):
    file = walk(table, "a/b/file")
    table.remove(table[ROOT], "a")
    assert is_stale(file.current_path)
    assert is_stale(table.look_up(file.parent, "later", S_IFREG, 2).current_path)
