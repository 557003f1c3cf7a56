"""Whether two models, languages or groups differ, and where."""
