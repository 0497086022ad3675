"""Asking Codex what it makes of a hook. It skips one that is not trusted, and says nothing."""

import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import SessionError
from ...version import RELEASE
from ..hooked.scripts import Scripts

_SECONDS = 60


def listed_hooks(
    argv: Sequence[str], env: Mapping[str, str], project: str, scripts: Scripts
) -> list[dict[str, Any]]:
    """Sandgate's own. `argv` is Codex's program with its options."""
    messages = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "sandgate", "version": RELEASE}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [project]}},
    )
    with subprocess.Popen(
        [*argv, "app-server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=project,
        env=env,
    ) as server:
        assert server.stdin
        assert server.stdout
        timer = threading.Timer(_SECONDS, server.terminate)
        timer.start()
        said = b""
        try:
            server.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
            server.stdin.flush()
            for said in server.stdout:
                match json.loads(said) if said.startswith(b"{") else None:
                    case {"id": 2, "result": {"data": [{"hooks": list(hooks)}]}}:
                        return [
                            hook
                            for hook in hooks
                            if hook.get("command") in (scripts.hook_line, scripts.after_line)
                        ]
                    case {"id": 2}:
                        break
        except (OSError, ValueError):
            pass
        finally:
            timer.cancel()
            server.terminate()
    raise SessionError(
        "Codex did not list its hooks, so Sandgate cannot confine it. Check its config and its version "
        f"with `codex doctor` and `sandgate doctor`. It said: {said.decode(errors='replace').strip()[-500:]}"
    )
