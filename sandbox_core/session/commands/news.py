"""What a client must hear once, whichever command it runs next."""

from ...policy.model import Policy
from ...policy.text import visible
from ...wording.refusals import MAX_FOOTER_LINES
from ..approval.journal import Journal
from ..clients.peers import Peer


def untold_lapses(peer: Peer, policy: Policy) -> list[str]:
    lapses = policy.lapses if policy.confined else []
    new = [visible(lapse) for lapse in lapses if lapse not in peer.lapses_told]
    peer.lapses_told = frozenset(lapses)
    if len(new) > MAX_FOOTER_LINES:
        new[MAX_FOOTER_LINES:] = [f"`sandgate status` lists {len(new) - MAX_FOOTER_LINES} more like these."]
    return new


def untold_loss(peer: Peer, journal: Journal) -> list[str]:
    told, peer.losses_told = peer.losses_told, journal.lost
    loss = journal.loss
    return [visible(loss)] if loss and peer.losses_told > told else []
