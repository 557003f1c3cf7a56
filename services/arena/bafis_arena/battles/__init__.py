"""Deals battles, and keeps votes, reports and withdrawals in the study."""

from bafis_arena.battles.battle import Battle
from bafis_arena.battles.battles import Battles
from bafis_arena.battles.moderation import ReportedImage, reported_images, withdraw
from bafis_arena.battles.transactions import DatabaseDown

__all__ = ["Battle", "Battles", "DatabaseDown", "ReportedImage", "reported_images", "withdraw"]
