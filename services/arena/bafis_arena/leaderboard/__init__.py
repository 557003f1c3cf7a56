"""The public results: computed in the background, served as a page, as JSON and as votes."""

from bafis_arena.leaderboard.refresher import Leaderboard, Ranker
from bafis_arena.leaderboard.routes import leaderboard_router

__all__ = ["Leaderboard", "Ranker", "leaderboard_router"]
