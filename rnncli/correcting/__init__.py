"""Correcting text with a character model."""
