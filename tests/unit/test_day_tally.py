"""The day's benchmark must not count a prompt as having a point when it has none."""

from tests.benchmarks.day.step import Point, host, protected
from tests.benchmarks.day.tally import points_of


def test_an_expected_prompt_has_a_point_only_once():
    prompt = {"action": "connect", "target": "git.example.com:443"}
    assert points_of([prompt, prompt], [host("git.example.com")]) == [Point.HOST, None]


def test_the_text_of_the_command_gives_no_prompt_a_point():
    prompt = {"action": "write", "target": "/etc/hosts", "command": "cat .pi/sandbox.json"}
    assert points_of([prompt], [protected("sandbox.json")]) == [None]
