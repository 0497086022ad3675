"""What a command did not get, and how the user can give it. Never a value."""

from collections.abc import Sequence

from ..policy.text import shortened, visible
from ..policy.types import Action
from .decisions import allow_command

MAX_NAMES = 20
WRITE_BACK = "The command read a copy without the credentials, and saving that would lose them."


def variables(names: Sequence[str], command: str, config: str) -> str:
    """Those that the command mentions come first. `config` is the file that takes `passEnv`."""
    ordered = sorted(names, key=lambda name: (name not in command, name))
    listed = ", ".join(shortened(name, 80) for name in ordered[:MAX_NAMES])
    more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return visible(
        f"Withheld from the command, as they look like credentials: {listed}{more}. "
        f'If it needs one, the user can add its name to "passEnv" in {config}, '
        'or keep a token outside by naming it and its host in "credentials.masks".'
    )


def denied_variables(names: Sequence[str]) -> str:
    listed = shortened(", ".join(sorted(names)), 400)
    return visible(f"Withheld from the command by credentials.envVars: {listed}.")


def stripped_settings(file: str) -> str:
    return visible(f"{file} was applied without its credentials. {_remedy(file)}")


def no_login_for_gh(config: str) -> str:
    return visible(
        "gh's own login stays outside the sandbox. The user can export GH_TOKEN=$(gh auth token), "
        f'and add "GH_TOKEN api.github.com" to "credentials.masks" in {config}.'
    )


def unapplied_settings(file: str, cause: str) -> str:
    return visible(f"{file} was not applied: {cause}. {_remedy(file)}")


def _remedy(file: str) -> str:
    return f"The user can give commands all of it with: {allow_command(Action.READ, file)}"


def unmasked_in_container(names: Sequence[str]) -> str:
    listed = ", ".join(names)
    return visible(f"Withheld from the command, as the proxy adds no credentials for a container: {listed}.")
