"""Scoring text with a language model: summaries, rows and filters."""
