"""Which battle comes next. Pure, in memory and seeded."""

from bafis_arena.pairing.chooser import Chooser
from bafis_arena.pairing.matches import Match, Offer, Seen

__all__ = ["Chooser", "Match", "Offer", "Seen"]
