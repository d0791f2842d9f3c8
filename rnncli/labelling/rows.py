"""Answers as rows: nested for JSON, or with a column for each of the likeliest labels."""

from collections.abc import Sequence

from rnncli import keys
from rnncli.labelling.labeller import Answer, Choice, Classified, Labeller, Tagged
from rnncli.serialize import Row


def result_names(labeller: Labeller) -> Row:
    """The results that a record gets, in the shape that a `RecordWriter` takes."""
    if labeller.model.task == "tag":
        names: Row = dict.fromkeys([*keys.TAGGED, "entities"] + ["top"] * bool(labeller.top_k))
    else:
        names = dict.fromkeys(keys.MULTI_LABELLED if labeller.multi_label else keys.CLASSIFIED)
        names |= {"top": top_row([], labeller.top_k)} if labeller.top_k else {}
        names |= {"explanation": None} if labeller.explains else {}
    del names["text"]
    return names


def answer_row(answer: Answer) -> Row:
    """What every answer has in `label --json`."""
    if isinstance(answer, Tagged):
        entities = [keys.pick(entity, keys.ENTITY) for entity in answer.entities]
        return keys.pick(answer, keys.TAGGED) | {"entities": entities}
    return keys.pick(
        answer, keys.CLASSIFIED if isinstance(answer, Classified) else keys.MULTI_LABELLED
    )


def extras(answer: Answer, labeller: Labeller, in_table: bool) -> Row:
    """What --top-k and --explain add to an answer."""
    if isinstance(answer, Tagged):
        return {"top": list(map(top_list, answer.top))} if labeller.top_k else {}
    row: Row = {}
    if labeller.top_k:
        row["top"] = top_row(answer.top, labeller.top_k) if in_table else top_list(answer.top)
    if labeller.explains:
        names = keys.WORD_WEIGHT + ("label",) * labeller.multi_label
        row["explanation"] = [keys.pick(word, names) for word in answer.explanation]
    return row


def top_list(choices: Sequence[Choice]) -> list[Row]:
    """The likeliest labels, for JSON."""
    return [keys.pick(choice, keys.CHOICE) for choice in choices]


def top_row(choices: Sequence[Choice], count: int) -> Row:
    """The likeliest labels, for a table: `1_label`, `1_probability`, `2_label` and so on."""
    return {
        f"{n + 1}_{key}": getattr(choices[n], key) if choices else None
        for n in range(count)
        for key in keys.CHOICE
    }
