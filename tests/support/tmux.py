"""A real terminal: a tmux server of the test's own. Pane %0 is the first, and %1 the one beside it."""

import subprocess

from tests.support.world import eventually

KEY_DELAY_HINT = "Keys wait for a pause"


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

    def start(self, *argv):
        """Returns the program's process id."""
        return int(self.tmux("new-session", "-dPF", "#{pane_pid}", "-x", "150", "-y", "32", *argv))

    def open(self, *argv, ready="● sandbox on"):
        self.start(*argv)
        self.expect(ready)

    def press(self, *keys, pane="%0"):
        self.tmux("send-keys", "-t", pane, *keys)

    def screen(self, pane="%0"):
        return self.tmux("capture-pane", "-p", "-t", pane)

    def expect(self, text, pane="%0"):
        try:
            eventually(lambda: text in self.screen(pane), 60)
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared in:\n{self.screen(pane)}") from None
        return self.screen(pane)

    def wait_until_the_panel_takes_keys(self, pane="%0"):
        """The key delay starts again as a prompt is first drawn, so only a later drawing tells its end."""
        first = self.expect("aborts in", pane)
        eventually(lambda: (shown := self.screen(pane)) != first and KEY_DELAY_HINT not in shown, 60)
