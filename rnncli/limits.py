"""Limits, set well above real use. Past one, rnncli refuses before it allocates."""

VOCABULARY = 1_000_000  # tokens
DISTINCT_TOKENS = 3_000_000  # counted at once while a vocabulary is built
TOKEN = 1_000  # characters; a longer run without a space is read as several words
MARKS = 1_000  # combining marks in a row, in decomposed text
LINE = 1_000_000  # characters, wherever text is taken a line at a time
RECORD = 20_000_000  # characters in a record of JSON or CSV, as it is written
JSON_FILE = 30_000_000  # characters in a JSON array, which is held in memory
LABELS = 10_000
LABELLED_TOKENS = 10_000_000  # these are held in memory
LABELLED_LINE = 10_000  # tokens; a labelled line is never cut into windows
HASHED_LINES = 5_000_000  # distinct lines that a model can remember for --novel
LEAST_SUBWORDS = 259  # <UNK>, the line end, the space and the 256 bytes
LAYERS = 100
UNITS = 20_000  # in a layer, or in an embedding
NGRAM = 16  # tokens
STEP_TOKENS = 1_000_000  # the batch size times the window
PARAMETERS = 250_000_000
WINDOW_NUMBERS = 500_000_000  # activations kept for one backward pass
ARCHIVE_BYTES = 6 << 30  # all the arrays in a .npz
META_BYTES = 256 << 20
BEAM_NUMBERS = 50_000_000  # the beam times the vocabulary
PATTERN_PARTS = 5_000  # in --pattern, once each count such as {3} is written out
TRACE_TOKENS = 1_000
REPORT_TOKENS = 20_000
