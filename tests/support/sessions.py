"""Clients of a real session, for tests."""

import contextlib
import select
from base64 import b64decode

from sandbox_core.protocol import wire
from sandbox_core.protocol.client import Client


class Talker(Client):
    """A client that can wait for one kind of message, and keeps the others."""

    seconds = 30

    def wait_for(self, wanted):
        skipped = []
        try:
            while True:
                if not self.pending():
                    assert select.select([self], [], [], self.seconds)[0], f"gave up; saw {skipped[-5:]}"
                message = self.receive()
                if wanted(message):
                    return message
                skipped.append(message)
        finally:
            self._set_aside[:0] = skipped

    def event(self, name):
        return self.wait_for(lambda message: message.get("event") == name)

    def prompt(self):
        return self.event("prompt")["prompt"]

    def answer(self, answer, rule=None):
        """Wait for the next prompt, answer it, and return it."""
        prompt = self.prompt()
        self.call("answer", prompt=prompt["id"], answer=answer, rule=rule)
        return prompt

    def begin(self, line, **fields):
        return self.send("run", shell=line, **fields)

    def result(self, request):
        """The reply to a request, with the `stdout` and `stderr` that came before it."""
        done = wire.result_of(self.wait_for(lambda message: message.get("id") == request))
        for stream in ("stdout", "stderr"):
            chunks = (m for m in self._set_aside if m.get("request") == request and m.get("stream") == stream)
            done[stream] = b"".join(b64decode(chunk["data"]) for chunk in chunks).decode(errors="replace")
        self._set_aside[:] = [message for message in self._set_aside if message.get("request") != request]
        return done

    def run(self, line, **fields):
        return self.result(self.begin(line, **fields))


@contextlib.contextmanager
def talkers(world):
    """Yields `connect(role, **hello)`, and closes what it opened."""
    with contextlib.ExitStack() as opened:

        def connect(role, **hello):
            world.prepare_session()
            return opened.enter_context(Talker.connect(world.locations, role, **hello))

        yield connect
