"""Votes to ratings, with how sure they are."""

from bafis_ranking.ratings.ranking import rank_votes

__all__ = ["rank_votes"]
