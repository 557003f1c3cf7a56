"""What stands between the public and the arena's routes."""

from bafis_arena.guards.cookie import Voter, VoterCookie
from bafis_arena.guards.middleware import install_guards
from bafis_arena.guards.secret import study_secret

__all__ = ["Voter", "VoterCookie", "install_guards", "study_secret"]
