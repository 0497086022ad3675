"""The hook: it hands the agent's event to the session, and prints the answer.

It runs before every tool call and after one that writes, as `python -I -S hook.py FOLDER [VARIABLE]`.
Where no launcher has named the project, VARIABLE holds it, or else it is the working folder. To each
agent, the status 2 with a reason on stderr means that the call must not go on.
"""

import os
import sys

_WARN, _BLOCK = 1, 2


def _answer(event: bytes, folder: str, project_variable: str = "") -> bytes:
    from binascii import a2b_base64, b2a_base64

    from sandbox_core.agents.hooked import link
    from sandbox_core.agents.hooked.launches import INSTALLED, LAUNCH_VARIABLE, Launch
    from sandbox_core.protocol import wire

    agent = os.path.basename(folder)
    launch = Launch.find(folder, os.environ.get(LAUNCH_VARIABLE) or INSTALLED)
    project = launch.project or (os.environ[project_variable] if project_variable else os.getcwd())
    with link.connect(launch.locations(project), launch, agent) as client:
        encoded = b2a_base64(event, newline=False).decode()
        request = client.send("agent.hook", event=encoded, **link.caller(launch, agent))
        while "event" in (message := client.receive()) or message.get("id") not in (request, None):
            if message.get("event") == "waiting":
                # OpenCode's plugin shows it. The others read stderr only after a failure.
                print(message["text"], file=sys.stderr, flush=True)
        return a2b_base64(wire.result_of(message)["answer"])


def _follows_a_call(event: bytes) -> bool:
    try:
        import json

        from sandbox_core.agents.hooked.link import AFTER_A_CALL

        return json.loads(event)["hook_event_name"] in AFTER_A_CALL
    except Exception:  # noqa: BLE001
        return False


if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 4)[0])
    status, event = _BLOCK, b""
    try:
        event = sys.stdin.buffer.read()
        sys.stdout.buffer.write(_answer(event, *sys.argv[1:]))
        sys.stdout.flush()
        status = 0
    except BaseException as error:  # noqa: BLE001
        reason = getattr(error, "message", None) or f"Its hook failed ({error!r}), so nothing runs."
        # To block then would tell the model that a file is not written when it is.
        if _follows_a_call(event):
            status, reason = _WARN, "The session did not answer, so this cannot be undone."
        print(f"[sandgate] {reason}", file=sys.stderr, flush=True)
    finally:
        os._exit(status)
