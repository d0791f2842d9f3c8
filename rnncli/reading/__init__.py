"""Bytes into records, and records back into their own format."""
