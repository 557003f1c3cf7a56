"""Votes to ratings, with confidence intervals."""

from bafis_ranking.ratings.ranking import rank_votes

__all__ = ["rank_votes"]
