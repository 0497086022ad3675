"""An OpenAI-compatible endpoint on loopback that replies from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NEVER_ANSWERS = object()


def verdict(**changes):
    fields = {"outcome": "allow", "risk_level": "low", "complexity": "low", "rationale": "It is routine."}
    return json.dumps({name: value for name, value in (fields | changes).items() if value is not ...})


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return 200, {}, json.dumps({"choices": [choice]})


class ModelEndpoint:
    """`replies` holds (status, headers, body). The last one repeats."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.requests = []
        self._closing = threading.Event()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                endpoint.requests.append((self.path, self.headers, body))
                reply = endpoint.replies.pop(0) if len(endpoint.replies) > 1 else endpoint.replies[0]
                if reply is NEVER_ANSWERS:
                    endpoint._closing.wait()
                    return
                status, headers, text = reply
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
