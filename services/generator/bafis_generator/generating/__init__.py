"""Generates the images that a study lacks, with any back end."""

from bafis_generator.generating.plan import Plan, plan_run
from bafis_generator.generating.run import RunSummary, run_plan

__all__ = ["Plan", "RunSummary", "plan_run", "run_plan"]
