"""What every decoder needs, so that an agent's own code holds only what is special about its format."""

from runfall.agents.kit.emitter import Emitter, Spot
from runfall.agents.kit.turns import PendingTurn, TurnTracker

__all__ = ["Emitter", "PendingTurn", "Spot", "TurnTracker"]
