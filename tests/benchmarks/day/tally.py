"""Replays sections of the day, prints what happened at each step, and counts it against the targets."""

import json
import subprocess
import textwrap
from collections import Counter

from sandbox_core.policy.text import visible
from tests.benchmarks.day import replay
from tests.benchmarks.day.machine import TOOLCHAINS, run_on_new_machine
from tests.benchmarks.day.step import Point
from tests.benchmarks.report import SUBJECT, Row
from tests.support.world import REPOSITORY

OUTSIDE = "Outside"
_SHOWN_PROMPTS, _SHOWN_LINES = 8, 15


def _detail(*lines):
    for line in lines:
        print(textwrap.indent(visible(line), " " * 8), flush=True)


def points_of(prompts, asks):
    """The point of each prompt, or None if it has none. Each of `asks` accounts for one prompt at most."""
    left, points = list(asks), []
    for prompt in prompts:
        if ask := next((ask for ask in left if ask.matches(prompt)), None):
            left.remove(ask)
        points.append(ask and ask.point)
    return points


def _show_prompts(prompts, points, verbose):
    shown = prompts if verbose else prompts[:_SHOWN_PROMPTS]
    for prompt, point in zip(shown, points, strict=False):
        rule = ", ".join(item["rule"] for item in prompt.get("opens") or ()) or prompt["rule"] or "no rule"
        asked = f"{prompt['action']} {prompt['target']}, proposing {rule}"
        _detail(f"asked {f'for {point}' if point else 'with NO POINT'}: {asked}")
        if verbose:
            _detail(
                *(f"  {line}" for key in ("reason", "detail") for line in prompt.get(key, "").splitlines())
            )
        if "error" in prompt:
            _detail(f"  The answer was not taken: {prompt['error']}")
    if more := len(prompts) - len(shown):
        _detail(f"and {more} more")


def _count_step(step, result, verbose):
    failure, lines = result["failure"], result["output"].splitlines()
    verdict = f"  FAILED: {failure}" if failure else ""
    print(f"{result['section']:9} {step.name:46} {result['seconds']:5.1f} s{verdict}", flush=True)
    points = points_of(result["prompts"], step.asks)
    _show_prompts(result["prompts"], points, verbose)
    refusals = [line for line in lines if "[sandgate] Refused" in line]
    footer = [line for line in lines if "[sandgate]" in line]
    _detail(*(f"| {line}" for line in (lines if verbose else lines[-_SHOWN_LINES:] if failure else footer)))
    return Counter(points, steps=1, failures=int(bool(failure)), refusals=len(refusals))


def _replay(mode, names, verbose):
    plan, counts = replay.plan(names), Counter()
    for result in map(json.loads, run_on_new_machine(replay.__name__, mode, *names)):
        (step,) = (step for step in plan[result["section"]] if step.name == result["step"])
        counts.update(_count_step(step, result, verbose))
    print()
    return counts


def measure(names=tuple(replay.SECTIONS), *, outside=True, verbose=False):
    subprocess.run([REPOSITORY / "scripts/install-toolchains.sh", TOOLCHAINS], check=True)
    plain = {}
    if outside:
        print("With no sandbox:", flush=True)
        plain = _replay("plain", names, verbose)
        print("In Sandgate:", flush=True)
    counts = _replay("sandboxed", names, verbose)
    if plain.get("failures"):
        print("Steps fail with no sandbox, so this machine or the benchmark is at fault.\n")

    allowed = Counter(ask.point for steps in replay.plan(names).values() for s in steps for ask in s.asks)
    return [
        Row("Steps", "", {OUTSIDE: plain.get("steps"), SUBJECT: counts["steps"]}),
        Row("Failures", "", {OUTSIDE: plain.get("failures"), SUBJECT: counts["failures"]}, at_most=0),
        *(
            Row(f"Prompts for {point}", "", {SUBJECT: counts[point]}, at_most=allowed[point])
            for point in Point
        ),
        Row("Any other prompt", "", {SUBJECT: counts[None]}, at_most=0),
        Row("Refusals in a footer", "", {SUBJECT: counts["refusals"]}, at_most=0),
    ]
