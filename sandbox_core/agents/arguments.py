"""Looking at an agent's own arguments. What follows `--` is never an option."""

from collections.abc import Collection, Sequence

from ..errors import UsageError


def options_of(args: Sequence[str]) -> Sequence[str]:
    return args[: args.index("--")] if "--" in args else args


def first_of(args: Sequence[str], names: Collection[str]) -> str | None:
    return next((name for word in options_of(args) if (name := word.partition("=")[0]) in names), None)


def take(args: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """The values of an option, and the arguments without it."""
    values: list[str] = []
    rest: list[str] = []
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        if word[:2] in names and word[2:3] not in ("", "="):
            name, equals, value = word[:2], "=", word[2:]
        if word == "--":
            rest += [word, *words]
        elif name not in names:
            rest.append(word)
        elif equals or (value := next(words, "")):
            values.append(value)
        else:
            raise UsageError(f"{name} needs a value.")
    return values, rest
