"""JSON: an array of objects or of strings, or objects one after another, over any lines."""

import json

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.reading.cleanup import universal_newlines
from rnncli.reading.formats.jsonl import DECODER, JsonLinesFile, expect, skip_space
from rnncli.reading.record import Parsed


class JsonFile(JsonLinesFile):
    """It is written back as JSON Lines."""

    title = "JSON"
    suffixes = (".json",)

    @property
    def has_bom(self) -> bool:
        return False

    def parse(self) -> Parsed:
        source, text = self.source, universal_newlines(self._whole_file())
        place = skip_space(text, 0)
        in_array = text.startswith("[", place)
        place = skip_space(text, place + in_array)
        line, counted = 1, 0
        self.stream.more_has_arrived = True
        try:
            while not text.startswith("]", place) if in_array else place < len(text):
                value, end = DECODER.raw_decode(text, place)
                line, counted = line + text.count("\n", counted, place), place
                raw = " ".join(part.strip(" \t") for part in text[place:end].split("\n"))
                if type(value) is str and self.wanted.text is None:
                    raw, value = f'{{"text": {raw}}}', {"text": value}
                yield from self.records_of(line, raw + "\n", value)
                place = skip_space(text, end)
                if in_array and not text.startswith("]", place):
                    place = expect(text, place, ",")
            if in_array and skip_space(text, place + 1) < len(text):
                raise json.JSONDecodeError("Something follows the array", text, place + 1)
        except json.JSONDecodeError as error:
            raise RnncliError(f"{source}, line {error.lineno}: not JSON ({error.msg}).") from None
        except RecursionError:
            raise RnncliError(f"{source}, line {line}: the JSON is nested too deeply.") from None

    def _whole_file(self) -> str:
        chunks, size = [], 0
        for chunk in self.stream.chunks():
            chunks.append(chunk)
            size += len(chunk)
            if size > limits.JSON_FILE:
                raise RnncliError(
                    f"{self.source} is one piece of JSON, past the limit of {limits.JSON_FILE:,} "
                    "characters. Give it as JSON Lines, which jq -c '.[]' makes from an array."
                )
        return "".join(chunks)


FORMAT = JsonFile
