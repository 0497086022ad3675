"""Background work of which only the newest matters, such as a check of what is being typed."""

from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec

from textual.dom import DOMNode

Arguments = ParamSpec("Arguments")


def restart(
    node: DOMNode,
    work: Callable[Arguments, Awaitable[object]],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> None:
    """Cancel the node's last run of `work`, and start another."""

    async def run() -> None:
        await work(*args, **kwargs)

    # A function and not a coroutine, which would warn if it were cancelled before it began.
    starter: Any = run
    node.run_worker(starter, group=work.__name__, exclusive=True)
