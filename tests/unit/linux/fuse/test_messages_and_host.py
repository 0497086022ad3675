import errno
import os
import stat
import struct

import pytest

from sandbox_core.linux.fuse import host, protocol
from sandbox_core.linux.fuse.protocol import SECOND, AttributeChange, FuseCall, Op


def call(op, body):
    return FuseCall(op, 1, 1, 1, body)


def test_names_are_found_behind_each_calls_own_fields():
    rename = call(Op.RENAME, struct.pack("=Q", 9) + b"old\0new\xff\0")
    assert (rename.subject(), rename.name(), rename.name(1)) == (9, "old", os.fsdecode(b"new\xff"))
    create = call(Op.CREATE, struct.pack("=IIII", os.O_RDWR, 0o640, 0, 0) + b"made\0")
    assert (create.word(), create.word(1), create.name()) == (os.O_RDWR, 0o640, "made")


def test_a_change_of_attributes_tells_zero_from_unchanged():
    def change(wanted):
        body = struct.pack("=I4xQQQqqqIIII4xII4x", wanted, 5, 0, 0, -1, 2, 0, 3, 4, 0, 0o600, 0, 6)
        return call(Op.SETATTR, body).attribute_change()

    assert change(0x7F) == AttributeChange(0o600, 0, 6, 0, 3 - SECOND, 2 * SECOND + 4, 5)
    assert change(0x08) == AttributeChange(None, None, None, 0, None, None, None)


def test_an_entry_has_the_kernels_layout(tmp_path):
    found = tmp_path.stat()
    packed = protocol.entry(7, protocol.attributes(found, (11, 12), 65536), 2 * SECOND + 3, 4)
    assert struct.unpack_from("=QQQQII", packed) == (7, 0, 2, 0, 3, 4)
    assert struct.unpack("=100xIIIIIII", packed) == (found.st_mode, found.st_nlink, 11, 12, 0, 65536, 0)


def test_a_listing_is_filtered_and_goes_on_where_it_ran_out_of_room(tmp_path):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "link").symlink_to("hidden")
    entries = host.entries(str(tmp_path.resolve()), lambda name, folder: not folder)
    assert [entry.name for entry in entries] == [".", "..", "link"]
    assert len(protocol.listing(entries, 0, 95)) == 64
    record = struct.unpack("=QQII8s", protocol.listing(entries, 2, 95))
    assert record[1:] == (3, 4, stat.S_IFLNK >> 12, b"link\0\0\0\0")
    assert protocol.listing(entries, 3, 95) == b""


@pytest.mark.parametrize(
    ("name", "number"), [("link/file", errno.ESTALE), ("link", errno.EACCES), ("pipe", errno.EACCES)]
)
def test_only_a_regular_file_is_opened_and_never_through_a_symlink(tmp_path, name, number):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to(".")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError) as raised:
        host.open_file(str(tmp_path.resolve() / name))
    assert raised.value.errno == number
