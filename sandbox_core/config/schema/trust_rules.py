"""How a setting in a project's file is judged: which way is safer, and what accepting it means."""

from collections.abc import Mapping
from typing import Any

from ...policy.limits import amount
from ..jsonc.parser import KeyPath, dotted
from ..jsonc.text import shown


class Waits:
    """Any value but the user's own waits for trust. The other rules each make an exception to that."""

    # For the manual's column "Waits for trust".
    summary = "Any change"

    def __init__(self, effect: str = "") -> None:
        """`effect` finishes the sentence "Set it to this, which …"."""
        self.effect = effect

    def is_safer(self, value: Any, current: Any) -> bool:
        """`current` is the value with no project file, and differs from `value`."""
        return False

    def question(self, key: KeyPath, value: Any, what: str) -> str:
        """What the user is asked to accept. `what` is the value, fit for showing."""
        effect = self.effect_of(value)
        return f"Set {dotted(key)} to {what}" + (f", which {effect}" if effect else "")

    def effect_of(self, value: Any) -> str:
        return self.effect


class Ordered(Waits):
    """The values from the strictest to the loosest. `effect` is that of the loosest."""

    def __init__(self, *values: object, effect: str = "") -> None:
        super().__init__(effect)
        self._values = values
        loosest = f"`{shown(values[-1])}`"
        self.summary = loosest if len(values) == 2 else f"A step towards {loosest}"

    def is_safer(self, value: Any, current: Any) -> bool:
        return self._values.index(value) < self._values.index(current)

    def effect_of(self, value: Any) -> str:
        return self.effect if value == self._values[-1] else ""


class PartlyOrdered(Waits):
    """For each value that has any, the values that are stricter."""

    summary = "Any but a stricter one"

    def __init__(self, stricter: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__()
        self._stricter = stricter

    def is_safer(self, value: Any, current: Any) -> bool:
        return value in self._stricter.get(current, ())


class Lowers(Waits):
    """A limit, of which there is none unless it is set."""

    summary = "A higher one"

    def is_safer(self, value: Any, current: Any) -> bool:
        return value is not None and (current is None or amount(value) <= amount(current))

    def question(self, key: KeyPath, value: Any, what: str) -> str:
        return f"Raise {dotted(key)} to {what}, or to your global limit if that is lower"


class NoAccess(Waits):
    """It has no bearing on what a command can reach."""

    summary = ""

    def is_safer(self, value: Any, current: Any) -> bool:
        return True


class Narrows(NoAccess):
    """Its entries can only take access away, so the trust record does not list them."""


class Allows(Waits):
    """A list whose entries each allow something. `effect` says what, with `{}` for the entry."""

    summary = "A new entry"

    def question(self, key: KeyPath, value: Any, what: str) -> str:
        return f"{self.effect.format(what)} ({dotted(key)})"


class Masks(Allows):
    """Each entry is a variable's name, and then hosts."""

    def question(self, key: KeyPath, value: Any, what: str) -> str:
        name, *hosts = value.split()
        return f"Send the value of {shown(name)} to {shown(', '.join(hosts))} (credentials.envVars)"


class Capabilities(Waits):
    """A tool's declaration. Every capability is one more check that the tool has to pass."""

    summary = "A new tool, or fewer capabilities"

    def is_safer(self, value: Any, current: Any) -> bool:
        return current is not None and set(value["capabilities"]) >= set(current["capabilities"])

    def question(self, key: KeyPath, value: Any, what: str) -> str:
        capabilities = shown(value["capabilities"])
        return f"Run the tool {shown(key[-1])} with the capabilities {capabilities} ({dotted(key[:-1])})"


def off_is_safer(effect: str = "") -> Ordered:
    return Ordered(False, True, effect=effect)


def on_is_safer(effect: str = "") -> Ordered:
    return Ordered(True, False, effect=effect)
