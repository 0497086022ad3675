"""The `browser` tool, which runs the container image's browser as one more sandboxed command."""

import base64
import secrets

from ....backends.registry import CONTAINER
from ....errors import RefusedError, UsageError
from ....policy.model import Policy
from ....protocol.requests import Run
from ....session.server.call import Call
from ...file_tools import file_tools
from ..messages import Browse, Browsed

TIME_LIMIT_SECONDS = 120

TOOL = {
    "name": "browser",
    "label": "browser",
    "description": "Open a web page in the sandbox's headless Chromium. Each call loads the page anew.",
    "parameters": {
        "type": "object",
        "properties": {
            "url": {"type": "string", "description": "The page's address"},
            "action": {
                "type": "string",
                "enum": ["text", "html", "links", "screenshot", "eval"],
                "description": "What to return (default: text)",
            },
            "selector": {"type": "string", "description": "For text, html and links: a CSS selector"},
            "expression": {"type": "string", "description": "For eval: a JavaScript expression"},
        },
        "required": ["url"],
    },
}


def is_offered(policy: Policy) -> bool:
    backend = policy.backend
    return policy.confined and backend.kind.browser is not None and backend.container.network


def browse(call: Call, asked: Browse) -> Browsed:
    policy = call.policy
    program = policy.backend.kind.browser
    if program is None or not is_offered(policy):
        raise RefusedError(
            f"The browser needs the {CONTAINER.name} backend, with its network on (/sandbox network on)."
        )
    action = asked.action or "text"
    if action == "eval" and not asked.expression:
        raise UsageError("eval needs an expression.")
    picture = f"/tmp/screenshot-{secrets.token_hex(4)}.png"
    last = {"screenshot": picture, "eval": asked.expression}.get(action, asked.selector)
    argv = [program, action, asked.url, *filter(None, [last])]
    ran = call.invoke(Run.from_wire({"argv": argv, "timeout": TIME_LIMIT_SECONDS}))
    late = f"The page took over {TIME_LIMIT_SECONDS} seconds." if ran.timed_out else ""
    images = []
    if action == "screenshot" and not ran.status:
        with file_tools(call, f"read {picture}") as files:
            data = base64.b64encode(files.read(picture)).decode()
        images.append({"type": "image", "mimeType": "image/png", "data": data})
    return Browsed(failed=bool(ran.status), footer=ran.footer + late, images=images)
