"""Files into text, text into tokens, tokens into batches."""
