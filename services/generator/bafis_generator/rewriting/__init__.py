"""Rewriting prompts before they are sent, to try a mitigation."""
