"""The flags that change a policy. `sandgate run` imports this on its hot path, so it imports nothing."""

from ..backends import NAMES as BACKENDS
from ..errors import UsageError


class Flag:
    __slots__ = ("choices", "help", "metavar", "name", "takes_value")

    def __init__(self, name: str, help: str, metavar: str = "", choices: tuple[str, ...] = ()) -> None:
        self.name = name
        self.help = help
        self.metavar = metavar
        self.takes_value = bool(metavar)
        self.choices = choices


LEVELS = ("r", "w", "yolo", "read-only", "workspace-write", "danger-full-access")

FLAGS = (
    Flag("--sandbox", "How much the agent may do", "LEVEL", LEVELS),
    Flag("--no-sandbox", "Switch the sandbox off"),
    Flag("--add-dir", "More writable folders, separated by commas or colons", "DIRS"),
    Flag("--ask-for-approval", "When to ask", "POLICY", ("untrusted", "on-failure", "on-request", "never")),
    Flag("--dangerously-bypass-approvals-and-sandbox", "No sandbox and no prompts"),
    Flag("--auto-review", "Level w and on-request, with a model that reviews requests first"),
    Flag("--approvals-reviewer", "Who sees a request first", "WHO", ("user", "auto_review")),
    Flag("--auto-review-model", "The reviewing model, as provider/model", "MODEL"),
    Flag("--playpen", "The named sandbox to use", "NAME"),
    Flag("--backend", "What enforces the policy", "NAME", ("auto", *BACKENDS)),
    Flag("--sandbox-network", "Let the container use the network"),
    Flag("--sandbox-mount-cwd", "Mount the project at /workspace in the container"),
    Flag("--sandbox-mount-skills", "Mount the agent's skills at /skills in the container"),
    Flag("--sandbox-mount-ssh", "Forward the SSH agent to the container"),
    Flag("--sandbox-memory", "The container's memory limit, such as 4g", "SIZE"),
    Flag("--sandbox-cpus", "The container's CPU limit", "COUNT"),
    Flag("--sandbox-name", "A name under which the container is reused", "NAME"),
)


def find_flag(word: str) -> Flag | None:
    """The flag that `--name` or `--name=value` spells."""
    name = word.partition("=")[0]
    return next((flag for flag in FLAGS if flag.name == name), None)


def split_flags(argv: "list[str] | tuple[str, ...]") -> tuple[list[str], list[str]]:
    """Policy flags with their values, and all else in its order. `--` and what follows it are left alone."""
    ours: list[str] = []
    rest: list[str] = []
    words = iter(argv)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif (flag := find_flag(word)) is None:
            rest.append(word)
        elif flag.takes_value and "=" not in word:
            value = next(words, None)
            if value is None or value.startswith("--"):
                wanted = "one of " + ", ".join(flag.choices) if flag.choices else flag.metavar
                raise UsageError(f"{flag.name} needs a value: {wanted}.")
            ours += [word, value]
        else:
            ours.append(word)
    return ours, rest
