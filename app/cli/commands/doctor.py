"""`sandgate doctor`: try each mechanism for real, and print the fix for each that fails."""

from dataclasses import asdict

from sandbox_core.backends import select
from sandbox_core.checks import Check
from sandbox_core.doctor import try_backends, try_basics

from ..arguments import locations_of
from ..output import Output
from ..syntax import parse


def main(args: list[str]) -> int:
    options = parse("doctor", args)
    locations = locations_of(options)
    basics, settings = try_basics(locations, options.flags)
    backends = try_backends(locations, options.flags, settings)
    wanted = [candidate.kind.name for candidate in select.candidates(settings)]
    chosen = next((name for name in wanted if name in backends and _usable(backends[name])), None)
    healthy = chosen is not None and _usable(basics)

    output = Output()
    if options.json:
        listed = {name: list(map(asdict, checks)) for name, checks in backends.items()}
        output.json(
            {"ok": healthy, "backend": chosen, "basics": list(map(asdict, basics)), "backends": listed}, 2
        )
        return 0 if healthy else 1
    output.line(("Basics", "bold"))
    show_checks(output, basics, matters=True)
    # The failures of a backend matter unless a better one works, or the settings do not ask for it.
    needed = wanted[: wanted.index(chosen) + 1] if chosen else wanted
    for name, checks in backends.items():
        output.line()
        output.line(
            (name, "bold"), ("  in use" if name == chosen else "" if name in needed else "  optional", "dim")
        )
        show_checks(output, checks, matters=name in needed)
    output.line()
    if chosen is None and len(wanted) > 1 and _usable(basics):
        output.field("", f"Nothing can run yet. The fix under {wanted[0]} is enough.", "bold red")
    elif not healthy or chosen is None:
        output.field("", "Nothing can run until what is marked ✗ is fixed.", "bold red")
    elif chosen == wanted[0] and all(check.passed for check in backends[chosen]):
        output.field("", f"Ready. Commands run in {chosen}.", "bold green")
    else:
        output.field(
            "", f"Commands run in {chosen}, but the fixes above would make it stronger.", "bold yellow"
        )
    return 0 if healthy else 1


def _usable(checks: list[Check]) -> bool:
    return all(check.passed for check in checks if check.required)


def show_checks(output: Output, checks: list[Check], matters: bool) -> None:
    for check in checks:
        if check.passed:
            mark, style = "✓", "green"
        elif not matters:
            mark, style = "-", "dim"
        else:
            mark, style = ("✗", "bold red") if check.required else ("!", "bold yellow")
        output.field(f"  {mark} ", f"{check.name}: {check.detail}", label_style=style)
        if not check.passed:
            # Not wrapped: a fix is often a command to copy.
            for index, line in enumerate(check.fix.splitlines()):
                output.line(
                    ("         " if index else "    fix: ", "dim"), (line, "cyan" if matters else "dim")
                )
