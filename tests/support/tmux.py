"""A real terminal: a tmux server of the test's own. Pane %0 is the first, and %1 the one beside it."""

import subprocess

from tests.support.world import eventually


class Terminal:
    def __init__(self, world, env):
        self._world, self._env = world, env

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", check=False)

    def tmux(self, *words, check=True):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._world.root / "tmux", *words]
        options = {"env": self._env, "cwd": self._world.project, "capture_output": True, "text": True}
        return subprocess.run(command, check=check, **options).stdout

    def open(self, *argv, ready="● sandbox on"):
        self.tmux("new-session", "-d", "-x", "150", "-y", "32", *argv)
        self.expect(ready)

    def press(self, *keys, pane="%0"):
        self.tmux("send-keys", "-t", pane, *keys)

    def expect(self, text, pane="%0"):
        def screen():
            return self.tmux("capture-pane", "-p", "-t", pane)

        try:
            eventually(lambda: text in screen(), 60)
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared in:\n{screen()}") from None
        return screen()
