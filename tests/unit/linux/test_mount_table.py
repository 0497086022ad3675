import os

from sandbox_core.linux.mount_table import Mounted, parse


def test_a_mount_point_is_unescaped_and_only_a_shared_tag_means_shared():
    table = (
        b"30 1 8:2 / /my\\040disk rw master:2 shared:1 - ext4 /dev/sda2 rw\n"
        b"31 30 0:5 / /shared:1 rw master:1 - tmpfs none rw\n"
    )
    assert list(parse(table)) == [
        Mounted(os.makedev(8, 2), "/my disk", "ext4", "/dev/sda2", shared=True),
        Mounted(os.makedev(0, 5), "/shared:1", "tmpfs", "none", shared=False),
    ]
