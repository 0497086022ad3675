import os

from sandbox_core.linux.mount_table import Mounted, MountTree, parse


def test_a_mount_point_is_unescaped_and_only_a_shared_tag_means_shared():
    table = (
        b"30 1 8:2 / /my\\040disk rw master:2 shared:1 - ext4 /dev/sda2 rw\n"
        b"31 30 0:5 / /shared:1 ro master:1 - tmpfs none rw\n"
    )
    assert list(parse(table)) == [
        Mounted(os.makedev(8, 2), "/my disk", "ext4", "/dev/sda2", True, 30, 1, read_only=False),
        Mounted(os.makedev(0, 5), "/shared:1", "tmpfs", "none", False, 31, 30, read_only=True),
    ]


def test_the_mount_that_shows_is_found_by_parents_whatever_the_order():
    rows = [(1, 0, "/"), (4, 3, "/a"), (5, 3, "/a/hidden"), (2, 4, "/a/moved"), (3, 1, "/a")]
    table = "".join(f"{own} {parent} 0:1 / {point} rw - tmpfs x rw\n" for own, parent, point in rows)
    tree = MountTree(parse(table.encode()))
    shown = [tree.showing(path).number for path in ("/ab", "/a", "/a/hidden/x", "/a/moved/x")]
    assert shown == [1, 4, 4, 2]
