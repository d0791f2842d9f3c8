"""From bytes to records, and from records back into their own format."""
