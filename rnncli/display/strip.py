"""A row of the training batch, with each token's L<t> as a colour and as a height."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from rnncli.display.escape import one_line
from rnncli.display.style import HEAT, HEIGHTS, heat, heat_level, hottest
from rnncli.model_data import ModelData
from rnncli.training.events import Step


def strip(model: ModelData, step: Step) -> tuple[Text, Text, Text]:
    """The heights, the text that they stand over, and the scale of both."""
    top, heights, text = hottest(model.config.outputs), Text(), Text()
    for piece, loss in _pieces(model, step):
        piece = one_line(piece)
        if loss is None:
            heights.append(" " * cell_len(piece))
            text.append(piece)
        else:
            heights.append(_height(heat_level(loss, top), cell_len(piece)))
            text.append(piece, heat(loss, top))
    scale = [_height(level, 2) for level in range(len(HEAT))]
    return (
        heights,
        text,
        Text.assemble(("expected 0 ", "dim"), *scale, (f" {top:.1f} surprising", "dim")),
    )


def _height(level: int, width: int) -> Text:
    return Text(HEIGHTS[level] * width, HEAT[level])


def _pieces(model: ModelData, step: Step) -> Iterator[tuple[str, float | None]]:
    """A language model's targets, a tagger's inputs, or a classifier's labels and their lines."""
    vocabulary, line = model.vocabulary, ""
    detokenizer = vocabulary.tokenizer.detokenizer()
    for x, y, loss in zip(step.x, step.y, step.losses.tolist(), strict=True):
        if model.task == "classify":
            line += detokenizer.write(vocabulary.tokens[x])
            if y >= 0:
                yield model.labels[y], loss
                yield f": {line.strip()}  ", None
                line = ""
        elif y >= 0:  # not padding
            piece = detokenizer.write(vocabulary.tokens[x if model.labels else y])
            if piece.startswith(" ") and piece.strip():  # the space before a word is left plain
                yield " ", None
                piece = piece[1:]
            yield piece, loss
