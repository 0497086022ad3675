"""A user who answers every prompt of a project at once, through `sandgate prompts`."""

import json
import threading


class Answerer:
    """`choose(prompt)` gives the answer, or all of its fields."""

    def __init__(self, world, choose, project=None):
        self.choose, self._seen = choose, []
        self._client = world.start("prompts", cwd=project or world.project)
        ready = self._client.stdout.readline()
        assert ready and json.loads(ready) == {"event": "ready"}, ready or self._client.stderr.read()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def take(self):
        """The prompts since the last call. One whose answer was not accepted has an `error`."""
        taken, self._seen = self._seen, []
        return taken

    def _serve(self):
        for event in map(json.loads, self._client.stdout):
            if event["event"] == "request":
                self._seen.append(event)
                self._answer(event["id"], self.choose(event))
            elif event["event"] == "error":
                for prompt in self._seen:
                    if prompt["id"] == event["id"] and "error" not in prompt:
                        prompt["error"] = event["message"]
                        self._answer(prompt["id"], "abort")

    def _answer(self, prompt, answer):
        fields = answer if isinstance(answer, dict) else {"answer": answer}
        print(json.dumps({"id": prompt, **fields}), file=self._client.stdin, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.terminate()
        self._thread.join()
