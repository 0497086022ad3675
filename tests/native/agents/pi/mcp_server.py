"""An MCP server on stdio with one tool, which makes a file."""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "touch",
    "description": "Make a file",
    "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}},
}


def result(method, params):
    if method == "initialize":
        about = {"name": "files", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        Path(params["arguments"]["path"]).touch()
        return {"content": [{"type": "text", "text": "touched"}]}
    return {}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            reply = result(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": reply}), flush=True)
