"""Reads users' vote files, in their many forms, into the vote frame."""

from bafis_ranking.votes.columns import ROLES
from bafis_ranking.votes.reader import Votes, read_votes

__all__ = ["ROLES", "Votes", "read_votes"]
