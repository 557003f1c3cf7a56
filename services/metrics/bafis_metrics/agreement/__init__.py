"""Whether the automatic measures agree with people. docs/ratings.md gives the methods."""

from bafis_metrics.agreement.leaderboards import ROLES, read_leaderboards
from bafis_metrics.agreement.measure import measure_agreement

__all__ = ["ROLES", "measure_agreement", "read_leaderboards"]
