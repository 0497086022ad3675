"""Unix sockets that have a path: making one, and asking about one of the host's."""

import contextlib
import errno
import os
import socket
import struct
from functools import partial

from ...network.explanations import desktop_refused
from ...policy.decide import decide
from ...policy.network_services import Use, service_at
from ...policy.network_sockets import socket_request
from .. import syscalls
from ..syscalls import AT_FDCWD, failure
from .call import TrappedCall
from .caller import own_link
from .names import vacant
from .places import Place

UNIX = struct.pack("H", socket.AF_UNIX)
_MAX_PATH = 107
_RESOLVE_NO_MAGICLINKS = 2


def require_host_socket(call: TrappedCall, place: Place, handle: int) -> None:
    program = call.caller.program()
    request = socket_request(place.path, place.written, program)
    try:
        call.require(request, could_work=partial(_require_server, handle))
    except PermissionError:
        service = service_at(place.path, place.written)
        if service and service.use is Use.DESKTOP and decide(call.gatekeeper.policy, request).quiet:
            call.gatekeeper.remark(desktop_refused(program, service.name, place.path))
        raise


def _require_server(handle: int) -> None:
    """A socket that its server left behind, or that the user may not use, is worth no prompt.

    A datagram socket's connect() tells that, and no server notices it.
    """
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        error = probe.connect_ex(own_link(handle))
    if error in (errno.ECONNREFUSED, errno.EACCES):
        raise failure(error)


def bind_to_path(call: TrappedCall, descriptor: int, path: str) -> int:
    # Programs pass on the name that getsockname() gives, so the kernel must be given a path that
    # works for them. It resolves that path again, which is safe while no command can change a name.
    call.pause_others()
    try:
        place = vacant(call, AT_FDCWD, path)
    except FileExistsError:
        raise failure(errno.EADDRINUSE) from None
    call.require(*place.requests(), could_work=place.require_changeable)
    call.creation_mode(0)
    with call.recorder.creating(place), contextlib.ExitStack() as undo:
        address = UNIX + os.fsencode(_name_to_bind(call, place, path, undo))
        syscalls.call("bind", descriptor, address, len(address))
    call.context.guard_group.add_socket_file(os.dup(place.handle(call)))
    return 0


def _name_to_bind(call: TrappedCall, place: Place, written: str, undo: contextlib.ExitStack) -> str:
    """The path as it was written if that leads the guard to the same place, or else the real one."""
    folder = os.path.dirname(written)
    with contextlib.suppress(OSError):
        # A guard with its own umask has its own working folder too.
        if not written.startswith("/") and call.context.has_own_umask:
            undo.callback(os.chdir, "/")
            os.chdir(call.context.mounts.on_host(call.caller.path_of(AT_FDCWD)) if folder else place.folder)
        reached = call.keep(syscalls.openat2(AT_FDCWD, folder or ".", os.O_PATH, _RESOLVE_NO_MAGICLINKS))
        if os.path.sameopenfile(reached, place.folder):
            return written
    if place.private or len(os.fsencode(place.path)) > _MAX_PATH:
        return f"{own_link(place.folder)}/{place.name}"
    return place.path
