"""A language model on loopback that makes the tool calls it is told to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(tool, **arguments):
    """One tool call, as a step of a script."""
    return {"name": tool, "arguments": arguments}


def as_prompt(*steps):
    """A prompt that carries its own script, so that several agents can share one model."""
    return json.dumps(steps)


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class ScriptedModel:
    """Speaks streaming chat completions.

    A script has one step for each turn: a `call()`, a list of calls made side by side, or a closing
    sentence. It comes from the prompt if that is `as_prompt(...)`, and from `script` otherwise.
    A request that offers no tools, such as a review, gets `side_reply`.
    """

    def __init__(self):
        self.script = []
        self.side_reply = "ok"
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def side_requests(self):
        return [request for request in self.requests if not request.get("tools")]

    def reply(self, request):
        self.requests.append(request)
        if not request.get("tools"):
            return {"content": self.side_reply}
        messages = request["messages"]
        script, turn = self.script, 0
        for message in messages:
            if message["role"] == "assistant":
                turn = turn + 1 if message.get("tool_calls") else 0
            elif message["role"] == "user" and "image_url" not in str(message["content"]):
                # A tool's image also arrives as the user's message, but starts no new script.
                prompt, turn = text_of(message), 0
                script = json.loads(prompt) if prompt.startswith("[") else self.script
        step = script[turn] if turn < len(script) else "Done."
        if isinstance(step, str):
            return {"content": step}
        return {
            "tool_calls": [
                {
                    "index": index,
                    "id": f"call_{len(messages)}_{index}",
                    "type": "function",
                    "function": {"name": made["name"], "arguments": json.dumps(made["arguments"])},
                }
                for index, made in enumerate(step if isinstance(step, list) else [step])
            ]
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        delta = self.server.model.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choices = [
            {"index": 0, "delta": {"role": "assistant", **delta}},
            {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"},
        ]
        events = [*(json.dumps({"id": "scripted", "choices": [choice]}) for choice in choices), "[DONE]"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {event}\n\n" for event in events).encode())

    def log_message(self, *_):
        pass
