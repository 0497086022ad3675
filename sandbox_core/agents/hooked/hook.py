"""The hook: it hands the agent's event to the session, and prints the answer.

It runs before every tool call and after one that writes, as `python -I -S hook.py FOLDER [VARIABLE]`.
VARIABLE holds the project where no launcher has named one, and without it the event's `cwd` does. To
each agent, the status 2 with a reason on stderr means that the call must not go on.
"""

import os
import sys

_WARN, _BLOCK = 1, 2


def _answer(folder: str, project_variable: str = "") -> str:
    from sandbox_core.agents.hooked import link
    from sandbox_core.agents.hooked.launches import INSTALLED, LAUNCH_VARIABLE, Launch
    from sandbox_core.protocol import quick_json

    agent, event = os.path.basename(folder), quick_json.loads(sys.stdin.buffer.read().strip())
    try:
        launch = Launch.find(folder, os.environ.get(LAUNCH_VARIABLE) or INSTALLED)
        project = launch.project or (os.environ[project_variable] if project_variable else event["cwd"])
        with link.connect(launch.locations(project), launch, agent) as client:
            answer = client.call("agent.hook", event=event, **link.caller(launch, agent))["answer"]
    except Exception:
        if event.get("hook_event_name") not in link.AFTER_A_CALL:
            raise
        # To block now would tell the model that a file is not written when it is.
        print("[sandgate] The session did not answer, so this cannot be undone.", file=sys.stderr, flush=True)
        os._exit(_WARN)
    return quick_json.dumps(answer) if answer else ""


if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 4)[0])
    try:
        print(_answer(*sys.argv[1:]), end="", flush=True)
    except BaseException as error:  # noqa: BLE001
        reason = getattr(error, "message", None) or f"Its hook failed ({error!r}), so nothing runs."
        print(f"[sandgate] {reason}", file=sys.stderr, flush=True)
        os._exit(_BLOCK)
    os._exit(0)
