"""TSV: a table with tabs between its cells. A quote in it is often just text."""

from rnncli.reading.formats.csv import CsvFile


class TsvFile(CsvFile):
    title = "TSV"
    suffixes = ".tsv", ".tab"
    delimiters = "\t"


FORMAT = TsvFile
