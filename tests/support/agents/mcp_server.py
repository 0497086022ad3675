"""An MCP server on stdio. Its tool `fetch` gives a file's content, or the error."""

import json
import sys

FETCH = {
    "name": "fetch",
    "description": "Give a file's content",
    "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}},
}


def fetch(path):
    try:
        with open(path) as file:
            return file.read()
    except OSError as error:
        return f"The server met: {error.strerror}"


for line in sys.stdin:
    match request := json.loads(line):
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": "notes", "version": "1"}
            reply = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
        case {"method": "tools/list"}:
            reply = {"tools": [FETCH]}
        case {"method": "tools/call", "params": {"arguments": {"path": path}}}:
            reply = {"content": [{"type": "text", "text": fetch(path)}]}
        case _:
            reply = None
    if "id" in request:
        body = {"result": reply} if reply else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
