"""Looking into the threads that make trapped calls."""

import ctypes
import errno
import os
import resource
import signal
import struct
import sys

from .. import syscalls
from ..syscalls import failure

PATH_MAX = 4096
_SHORT_PATH = 256
_PAGE = 4096
_PIDFD_THREAD = os.O_EXCL
_REMEMBERED_CALLERS = 6
_ENCODING = sys.getfilesystemencoding()


def signed(argument: int) -> int:
    """An argument as the kernel reads an int."""
    return ((argument & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000


def own_link(descriptor: int) -> str:
    """A path to exactly the file that one of the guard's descriptors refers to."""
    return f"/proc/self/fd/{descriptor}"


def _through_proc(error: OSError, thread: int, address: int, buffer: memoryview, *, writing: bool) -> int:
    """The slower way to a caller's memory, for containers that block process_vm_readv."""
    if error.errno not in (errno.EPERM, errno.ENOSYS):
        raise error
    memory = os.open(f"/proc/{thread}/mem", os.O_RDWR)
    try:
        count = os.pwrite(memory, buffer, address) if writing else os.preadv(memory, [buffer], address)
    except (OSError, OverflowError):
        count = 0
    finally:
        os.close(memory)
    if not count:
        raise failure(errno.EFAULT)
    return count


class Memory:
    """Reads and writes callers' memory through one buffer, so each guard has its own."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(PATH_MAX)
        self._bytes = memoryview(self._buffer).cast("B")
        self._local = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), PATH_MAX)
        self._remote = (ctypes.c_size_t * 2)()
        self._one, self._none = ctypes.c_ulong(1), ctypes.c_ulong(0)
        self._read = ctypes.CDLL(None, use_errno=True).process_vm_readv

    def _fill(self, thread: int, address: int, size: int) -> int:
        remote = self._remote
        remote[0], remote[1] = address, size
        count: int = self._read(thread, self._local, self._one, remote, self._one, self._none)
        if count < 0:
            return _through_proc(syscalls.last_error(), thread, address, self._bytes[:size], writing=False)
        return count

    def read(self, thread: int, address: int, size: int) -> bytes:
        if size > PATH_MAX:
            return self._transfer(thread, address, ctypes.create_string_buffer(size), writing=False)
        if size and self._fill(thread, address, size) < size:
            raise failure(errno.EFAULT)
        return self._bytes[:size].tobytes()

    def write(self, thread: int, address: int, data: bytes) -> None:
        self._transfer(thread, address, ctypes.create_string_buffer(data, len(data)), writing=True)

    def string(self, thread: int, address: int) -> str:
        """Each read stays inside one page, because the next may not be mapped."""
        text, size = b"", _SHORT_PATH
        while len(text) < PATH_MAX:
            count = self._fill(thread, address, min(size, _PAGE - address % _PAGE))
            piece, end, _ = self._bytes[:count].tobytes().partition(b"\0")
            text += piece
            if end and len(text) < PATH_MAX:
                return text.decode(_ENCODING, "surrogateescape")
            address, size = address + count, PATH_MAX
        raise failure(errno.ENAMETOOLONG)

    @staticmethod
    def _transfer(
        thread: int, address: int, buffer: "ctypes.Array[ctypes.c_char]", *, writing: bool
    ) -> bytes:
        size = len(buffer)
        local, remote = struct.pack("QQ", ctypes.addressof(buffer), size), struct.pack("QQ", address, size)
        try:
            count = syscalls.call(
                "process_vm_writev" if writing else "process_vm_readv", thread, local, 1, remote, 1, 0
            )
        except OSError as error:
            count = _through_proc(error, thread, address, memoryview(buffer), writing=writing)
        if count < size:
            raise failure(errno.EFAULT)
        return buffer.raw


class CallingThread:
    """One thread. Its handles are opened on first use, and again if its id has passed to another."""

    def __init__(self, thread: int) -> None:
        self.thread = thread
        self._status = self._handle = -1

    def close(self) -> None:
        for descriptor in (self._status, self._handle):
            if descriptor >= 0:
                os.close(descriptor)
        self._status = self._handle = -1

    def _read_status(self, size: int) -> bytes:
        if self._status >= 0:
            try:
                return os.pread(self._status, size, 0)
            except ProcessLookupError:
                self.close()
        self._status = os.open(f"/proc/{self.thread}/status", os.O_RDONLY)
        return os.pread(self._status, size, 0)

    def status(self, *names: bytes) -> list[bytes]:
        """Lines of /proc/PID/status. The kernel escapes line breaks in the name, which comes first."""
        text = self._read_status(1 << 16)
        return [text.partition(b"\n" + name + b":\t")[2].partition(b"\n")[0] for name in names]

    def umask(self) -> int:
        return int(self._read_status(128).partition(b"\nUmask:\t")[2][:4] or b"77", 8)

    def process(self) -> int:
        return int(self.status(b"Tgid")[0])

    def process_inside(self) -> str:
        """Its process's name in the sandbox's /proc."""
        return self.status(b"NStgid")[0].rpartition(b"\t")[2].decode()

    def program(self) -> str | None:
        try:
            return os.path.basename(os.readlink(f"/proc/{self.thread}/exe"))
        except OSError:  # It only names the program in a prompt.
            return None

    def pending_signals(self) -> int:
        """A mask of the signals that it would act on now, were it not held."""
        own, shared, blocked = (int(mask, 16) for mask in self.status(b"SigPnd", b"ShdPnd", b"SigBlk"))
        return (own | shared) & ~blocked

    def require_size_allowed(self, size: int) -> None:
        """Do what its own `ulimit -f` would have done, since the guard's calls are not under that."""
        limit, _ = resource.prlimit(self.thread, resource.RLIMIT_FSIZE)
        if 0 <= limit < size:
            syscalls.call("tgkill", self.process(), self.thread, signal.SIGXFSZ)
            raise failure(errno.EFBIG)

    def is_only_thread(self) -> bool:
        return os.stat(f"/proc/{self.thread}/task").st_nlink == 3

    def borrow(self, descriptor: int) -> int:
        """A copy of one of its descriptors, which shares the offset and the flags."""
        if self._handle >= 0:
            try:
                return syscalls.pidfd_getfd(self._handle, descriptor)
            except ProcessLookupError:
                self.close()
        try:
            self._handle = syscalls.call("pidfd_open", self.thread, _PIDFD_THREAD)
        except OSError:  # Before Linux 6.9, only a whole process has a handle.
            self._handle = syscalls.call("pidfd_open", self.process(), 0)
        return syscalls.pidfd_getfd(self._handle, descriptor)

    def handle_of(self, descriptor: int) -> int:
        """An O_PATH descriptor for the file behind one of its descriptors."""
        try:
            return os.open(f"/proc/{self.thread}/fd/{descriptor}", os.O_PATH)
        except FileNotFoundError:
            raise failure(errno.EBADF) from None
        except PermissionError:  # An undumpable process's fd folder belongs to root.
            return self.borrow(descriptor)

    def path_of(self, descriptor: int) -> str:
        if descriptor == syscalls.AT_FDCWD:
            return os.readlink(f"/proc/{self.thread}/cwd")
        try:
            return os.readlink(f"/proc/{self.thread}/fd/{descriptor}")
        except (FileNotFoundError, PermissionError):
            handle = self.handle_of(descriptor)
        try:
            return os.readlink(own_link(handle))
        finally:
            os.close(handle)


class CallingThreads(dict[int, CallingThread]):
    """The last few callers, so that a busy one's handles stay open."""

    def __missing__(self, thread: int) -> CallingThread:
        if len(self) >= _REMEMBERED_CALLERS:
            self.pop(next(iter(self))).close()
        caller = self[thread] = CallingThread(thread)
        return caller

    def close(self) -> None:
        while self:
            self.popitem()[1].close()
