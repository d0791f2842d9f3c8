"""Tagging and classifying text, and grading the answers."""
