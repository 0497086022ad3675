"""Which prefixes are worth offering: those that still say what will run."""

import posixpath
import re

Words = tuple[str, ...]

_INTERPRETER = re.compile(
    r"(?:(?:a|ba|da|k|mk|z|c|tc|fi|tcl|wi|pw)?sh|nu|xonsh|powershell|i?python|pypy|py|node|nodejs|tsx|ts-node"
    r"|perl|ruby|irb|php|lua|luajit|Rscript|R|julia|java|groovy|scala|elixir|guile|racket|osascript|expect"
    r"|source|\.)(?:-?[0-9][0-9.]*[a-z]?)?(?:\.exe)?"
)
# Any later argument can make these run anything, so no prefix of theirs is narrow.
_OPEN_ENDED = re.compile(
    r"[gmn]?awk|g?sed|find|xargs|parallel|eval|trap|alias|hash|enable|watch|su|ssh|script|flock|chroot"
    r"|nsenter|unshare|tmux|screen|gdb|vim?|nvim|ex|ed|emacs|sqlite3|sandgate"
)
# These run the command that follows them. Each maps to the number of words up to that command.
_WRAPPERS: dict[Words, int] = {
    **{(name,): 1 for name in ("env", "sudo", "doas", "nohup", "nice", "time", "command", "builtin", "exec")},
    **{(name,): 1 for name in ("setsid", "stdbuf", "ionice", "strace", "busybox", "xcrun", "caffeinate")},
    **{(name,): 1 for name in ("npx", "pnpx", "bunx", "uvx", "xvfb-run")},
    **{(name,): 2 for name in ("timeout", "taskset")},
    **{(name, "run"): 2 for name in ("uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "conda", "pixi")},
    **{(name, "run"): 2 for name in ("npm", "pnpm", "yarn", "bun", "deno", "go")},
    **{(name, "exec"): 2 for name in ("npm", "pnpm", "yarn", "bundle", "mise", "pyenv", "rbenv")},
    **{(name, "dlx"): 2 for name in ("pnpm", "yarn")},
    **{(name, "x"): 2 for name in ("npm", "bun", "mise")},
    **{(name, verb): 3 for name in ("docker", "podman", "kubectl") for verb in ("run", "exec")},
    ("uv", "tool"): 3,
}
# By themselves these are as good as a shell, so their prefix includes the subcommand.
_SUITES = re.compile(
    r"git|npm|pnpm|yarn|bun|deno|cargo|go|uv|pip3?|pipx|poetry|pipenv|pdm|hatch|conda|pixi|bundle|mise"
    r"|pyenv|rbenv|docker|podman|kubectl|gh|aws|gcloud|az"
)
# Their arguments are code. What `git config` saves, such as a pager or an alias, the user's git runs later.
_INLINE_CODE = {("deno", "eval"), ("deno", "repl"), ("bun", "repl"), ("bun", "exec"), ("git", "config")}
_DESTRUCTIVE = re.compile(r"rm|rmdir|mv|dd|shred|truncate|chmod|chown|kill|pkill|killall|curl|wget|rsync|scp")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]{0,30}")
_MOST_STEPS = 8


def is_wrapper(words: Words) -> bool:
    """Whether some of the later words are themselves a command."""
    name = posixpath.basename(words[0])
    return (name,) in _WRAPPERS or (name, *words[1:2]) in _WRAPPERS or name in ("xargs", "watch", "find")


def shortest_narrow(words: Words) -> int | None:
    """How many leading words it takes to name what runs. None if no number of these words does."""
    start = 0
    while start < len(words) and not words[start].startswith("-") and "=" not in words[start]:
        # Some file systems ignore case.
        name, rest = posixpath.basename(words[start]), words[start + 1 :]
        name = name if name in ("R", "Rscript") else name.lower()
        if skipped := _WRAPPERS.get((name, *rest[:1])) or _WRAPPERS.get((name,)):
            if any(word.startswith("-") for word in words[start : start + skipped]):
                return None
            start += skipped
        elif _OPEN_ENDED.fullmatch(name) or (name, *rest[:1]) in _INLINE_CODE:
            return None
        elif _INTERPRETER.fullmatch(name) and "py" in name and rest[:1] == ("-m",):
            start += 2
        elif _INTERPRETER.fullmatch(name) or _SUITES.fullmatch(name):
            names_something = rest and not rest[0].startswith(("-", "+", "/dev/", "/proc/"))
            return start + 2 if names_something else None
        else:
            return start + 1
    return None


def candidates(words: Words) -> list[Words]:
    """The prefixes to step through, from narrowest to widest."""
    shortest = shortest_narrow(words)
    if shortest is None:
        return []
    lengths = {len(words), *range(shortest, min(len(words), shortest + _MOST_STEPS))}
    return [words[:length] for length in sorted(lengths, reverse=True)]


def usual(words: Words, escalated: bool) -> Words:
    """The program and its subcommand, as in `cargo test`. Without one, a risky command is kept whole."""
    length = shortest_narrow(words) or len(words)
    last = posixpath.basename(words[length - 1])
    if _DESTRUCTIVE.fullmatch(last):
        return words
    if length > 1:
        return words[:length]
    if len(words) > 1 and _SUBCOMMAND.fullmatch(words[1]):
        return words[:2]
    return words if escalated else words[:1]
