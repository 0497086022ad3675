import json
import socket
import threading

from sandbox_core.session.clients.connection import Connection


class MacSocket(socket.socket):
    """macOS takes no notice of MSG_DONTWAIT when it sends."""

    def send(self, data, flags=0):
        return super().send(data, flags & ~socket.MSG_DONTWAIT)


def test_a_client_that_does_not_read_holds_up_no_sender_and_loses_nothing():
    ours, theirs = socket.socketpair()
    connection = Connection(MacSocket(fileno=ours.detach()))
    messages = [{"text": letter * 500_000} for letter in "abc"]
    sender = threading.Thread(target=lambda: [*map(connection.send, messages)], daemon=True)
    with theirs, theirs.makefile("rb") as lines:
        sender.start()
        sender.join(5)
        assert not sender.is_alive()
        assert [json.loads(lines.readline()) for _ in messages] == messages
        connection.send(messages[0])
        connection.close()
