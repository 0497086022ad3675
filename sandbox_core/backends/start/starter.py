"""The helper process that waits for one order, and becomes its command.

Standard input is a socket. It brings one byte with the three streams, then the order up to its
end. One byte goes back once the command can take signals.
"""

import _socket
import os

from .child import Order, become

_DESCRIPTOR_BYTES = 4


def main() -> None:
    channel = _socket.socket(fileno=os.dup(0))
    _, extras, _, _ = channel.recvmsg(1, _socket.CMSG_SPACE(3 * _DESCRIPTOR_BYTES))
    if extras:
        with open(0, "rb", buffering=0, closefd=False) as rest:
            order = Order(rest.readall(), memoryview(extras[0][2]).cast("i").tolist())
        become(order, when_ready=lambda: channel.send(b"!"))
