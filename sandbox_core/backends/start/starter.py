"""The helper process that waits for one order, and becomes its command.

Standard input is a socket. It brings one byte with the descriptors, then the order up to its
end. A line with the command's pid goes back once it can take signals. On a terminal the command is
a child of this process, and a second line brings its exit status.
"""

import _socket
import os

from .child import MAX_DESCRIPTORS, Order, become
from .terminal import fork_on_terminal, wait_for

_DESCRIPTOR_BYTES = 4


def main() -> None:
    channel = _socket.socket(fileno=os.dup(0))
    _, extras, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(MAX_DESCRIPTORS * _DESCRIPTOR_BYTES))
    if extras:
        with open(0, "rb", buffering=0, closefd=False) as rest:
            order = Order(rest.readall(), memoryview(extras[0][2]).cast("i").tolist())
        if order.terminal is not None and (command := fork_on_terminal(order.terminal)):
            try:
                channel.send(b"exited %d\n" % wait_for(command, order.terminal))
            finally:
                os._exit(0)
        become(order, parent_has_terminal=True, when_ready=lambda: channel.send(b"%d\n" % os.getpid()))
