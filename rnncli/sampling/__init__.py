"""Writing text: one decoder, its constraints, and the searches that use it."""
