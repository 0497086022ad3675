"""Sandgate as a library: load a policy, decide, and run commands with your own approver.

The names in `__all__` are the public API, described in docs/library.md. They load on first use,
so that `sandgate run` and the helper processes can import this package for almost nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .errors import (
        BackendError,
        ConfigError,
        RefusedError,
        SandgateError,
        SaveError,
        SessionError,
        UsageError,
    )
    from .library import Approver, Result, Sandbox, load_policy, request_for
    from .policy.decide import decide
    from .policy.model import Policy
    from .policy.types import Action, Answer, Decision, Ground, Level, Outcome, Request
    from .protocol.replies import Prompt

__all__ = [
    "Action",
    "Answer",
    "Approver",
    "BackendError",
    "ConfigError",
    "Decision",
    "Ground",
    "Level",
    "Outcome",
    "Policy",
    "Prompt",
    "RefusedError",
    "Request",
    "Result",
    "Sandbox",
    "SandgateError",
    "SaveError",
    "SessionError",
    "UsageError",
    "decide",
    "load_policy",
    "request_for",
]
_HOMES = ("errors", "policy.types", "policy.model", "policy.decide", "library")


def __getattr__(name: str) -> object:
    if name in __all__:
        from importlib import import_module

        for home in _HOMES:
            if found := getattr(import_module(f".{home}", __name__), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
