"""Training: a plan made from the corpus, and a loop that reports what it does."""
