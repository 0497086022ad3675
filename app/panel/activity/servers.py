"""Servers in the sandbox, and publishing them on the host."""

from collections.abc import Iterator

from sandbox_core.network.base import Server
from sandbox_core.protocol.replies import Live
from sandbox_core.protocol.requests import Publish
from sandbox_core.wording import servers as wording

from ..kit.choices import Choice
from ..kit.dialog import ChoiceDialog
from ..kit.sheet import Row
from ..kit.text import dim, safe
from ..state.context import Context
from ..state.history import Revert


def on_offer(context: Context) -> list[int]:
    servers = context.link.live.servers
    return [server.port for server in servers if server.offered and server.port not in context.ignored_ports]


def server_rows(live: Live) -> Iterator[Row]:
    for server in live.servers:
        if server.published or not server.ephemeral:
            mark = safe("● ", "$success") if server.published else dim("○ ")
            yield Row(safe(f"port {server.port}"), mark, dim(wording.state(server)))


def ignore(context: Context) -> None:
    context.ignored_ports.update(on_offer(context)[:1])


async def publish_or_choose(context: Context) -> None:
    if offered := on_offer(context):
        await _change(context, offered[0], published=True)
    else:
        await choose(context)


async def choose(context: Context) -> None:
    servers = {str(server.port): server for server in context.link.live.servers}
    if not servers:
        context.toast("No server listens in the sandbox.")
        return
    rows = [Row(dim("Every program on this machine can reach a published port."))]
    choices = [Choice("", "Close"), *map(_choice, servers.values())]
    if port := await context.ask(ChoiceDialog(context, "Servers", rows, choices)):
        await _change(context, int(port), published=not servers[port].published)


def _choice(server: Server) -> Choice:
    verb = "Withdraw" if server.published else "Publish"
    return Choice(str(server.port), f"{verb} {server.port}", wording.state(server))


async def _change(context: Context, port: int, *, published: bool) -> None:
    async def make() -> Revert:
        await context.link.ask(Publish(port=port, published=published))
        # The user has decided, so withdrawing it must not bring the offer back.
        context.ignored_ports.add(port)
        return lambda: context.link.ask(Publish(port=port, published=not published))

    said = (wording.published if published else wording.withdrawn)(port)
    await context.change(said, f"{'publishing' if published else 'withdrawing'} port {port}", make)
