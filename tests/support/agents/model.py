"""A scripted model for the streaming APIs of Anthropic, OpenAI (two of them) and Gemini.

It makes one call a turn: the first of its script whose result it has not been shown.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_STEP = re.compile(r"step_(\d+)_")
_PART_OF_PATH = {
    "/messages": "anthropic",
    "/responses": "responses",
    "/chat/completions": "chat",
    ":streamGenerateContent": "gemini",
}


def _results(value):
    """Each (call's id, what the model is told), wherever an API keeps them."""
    match value:
        case (
            {"tool_use_id": name, "content": told}
            | {"tool_call_id": name, "content": told}
            | {"call_id": name, "output": told}
            | {"functionResponse": {"id": name, "response": told}}
        ):
            yield name, _text(told)
        case dict() | list():
            for part in value.values() if isinstance(value, dict) else value:
                yield from _results(part)


def _text(value):
    if isinstance(value, dict):
        return _text(value["text"] if "text" in value else list(value.values()))
    return "\n".join(map(_text, value)) if isinstance(value, list) else str(value)


def _anthropic(name, tool, arguments):
    if tool:
        start = {"type": "tool_use", "id": name, "name": tool, "input": {}}
        more = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        start, more = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    usage = {"usage": {"input_tokens": 1, "output_tokens": 1}}
    message = {"id": f"m_{name}", "type": "message", "role": "assistant", "model": "m", "content": []}
    return [
        {"type": "message_start", "message": message | usage},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": more},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}} | usage,
        {"type": "message_stop"},
    ]


def _responses(name, tool, arguments):
    if not tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    elif isinstance(arguments, str):
        item = {"type": "custom_tool_call", "call_id": name, "name": tool, "input": arguments}
    else:
        item = {"type": "function_call", "call_id": name, "arguments": json.dumps(arguments)}
        item |= zip(("name", "namespace"), reversed(tool.split(".")), strict=False)
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": name}},
    ]


def _chat(name, tool, arguments):
    made = {"index": 0, "id": name, "type": "function"}
    made["function"] = {"name": tool, "arguments": json.dumps(arguments)}
    said = {"tool_calls": [made]} if tool else {"content": "Done."}
    choices = [
        {"index": 0, "delta": {"role": "assistant", **said}},
        {"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"},
    ]
    return [{"id": name, "choices": [choice]} for choice in choices]


def _gemini(name, tool, arguments):
    part = {"functionCall": {"id": name, "name": tool, "args": arguments}} if tool else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_EVENTS = {"anthropic": _anthropic, "responses": _responses, "chat": _chat, "gemini": _gemini}


class Model(ThreadingHTTPServer):
    """`script` is pairs of a tool and its arguments. `before(step)` is called once, ahead of each."""

    def __init__(self, port, script, before):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script, self.before = script, before
        self.told = {}
        self.first_request = None
        self._begun = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def turn(self, request):
        # Newer OpenAI models get their tools among the input.
        if not any(part.get("tools") for part in (request, *request.get("input", ()))):
            return "aside", None, None  # such as for the conversation's title
        self.first_request = self.first_request or request
        for name, told in _results(request):
            if step := _STEP.search(name):
                self.told.setdefault(int(step[1]), told)
        for step, (tool, arguments) in enumerate(self.script):
            if step not in self.told:
                if step not in self._begun:
                    self._begun.add(step)
                    self.before(step)
                return f"step_{step}_", tool, arguments
        return "last", None, None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for end, api in _PART_OF_PATH.items() if path.endswith(end)), None)
        if api is None:
            return self.send_error(404)
        stream = ""
        for event in _EVENTS[api](*self.server.turn(json.loads(body))):
            stream += f"event: {event['type']}\n" if "type" in event else ""
            stream += f"data: {json.dumps(event)}\n\n"
        stream += "data: [DONE]\n\n" if api == "chat" else ""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        return self.wfile.write(stream.encode())

    def log_message(self, *_):
        pass
