"""Calling a server that follows OpenAI's API, for images or for a judge's answers."""
