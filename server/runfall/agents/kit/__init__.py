"""What every decoder needs, so that an agent's own code holds only what is special about its format."""

from runfall.agents.kit.calls import CallTracker, Reply, TrackedCall
from runfall.agents.kit.content import block_text, content_text
from runfall.agents.kit.emitter import Emitter, Spot
from runfall.agents.kit.oversize import OversizeResult, ResultFields
from runfall.agents.kit.recent import remember
from runfall.agents.kit.turns import PendingTurn, TurnTracker

__all__ = [
    "CallTracker",
    "Emitter",
    "OversizeResult",
    "PendingTurn",
    "Reply",
    "ResultFields",
    "Spot",
    "TrackedCall",
    "TurnTracker",
    "block_text",
    "content_text",
    "remember",
]
