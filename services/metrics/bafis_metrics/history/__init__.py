"""The audits that a study has kept."""
