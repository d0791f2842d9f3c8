"""The steps that every way of generating text shares: predict, constrain and append.

Sampling, beam search and the particle search differ only in how they choose the tokens.
The module behind an option is imported only when that option is given, for a quick start.
"""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rnncli.errors import UsageError, Warn
from rnncli.formats.cleanup import clean, universal_newlines, valid_text
from rnncli.model_data import MANY_TOKENS, ModelData
from rnncli.nn.functional import Array
from rnncli.nn.kernel.library import Sampling
from rnncli.options import DEFAULT_LENGTH, LONGEST, SHORTEST, ReadOptions
from rnncli.predictor import Predictor, require_finite
from rnncli.sampling.constraints import (
    Constraint,
    NoUnknown,
    OneLine,
    StopStrings,
    ValidUtf8,
    unescape,
)
from rnncli.sampling.sample_options import SampleOptions
from rnncli.sampling.well_formed import Ending, RecordEnd, Rules, WellFormed
from rnncli.text.habits import PAIRS
from rnncli.text.subwords import piece_bytes
from rnncli.text.tokenizers import LINE_END, UNK, Detokenizer
from rnncli.text.word_list import writes_spaces

if TYPE_CHECKING:
    from rnncli.sampling.avoid import Avoided
    from rnncli.sampling.copying import SourceNgrams

USUAL_NO_REPEAT = 6  # for prose with many tokens, whose low temperature would make it loop
MAX_LINE_LENGTH = 5_000  # new tokens in a line model's line, unless --length is given

Sampler = Callable[[Array], Array]  # from log probabilities to weights, both (B, V)


@dataclass(eq=False)
class Hypothesis:
    """One continuation of the seed, finished or still growing."""

    constraints: list[Constraint]
    detokenizer: Detokenizer
    last_token: int  # the network's next input
    row: int = 0  # the row of the decoder's state that has read everything before `last_token`
    text: str = ""  # new text, without the seed and without what `take_text` has taken
    length: int = 0  # new tokens
    log_prob: float = 0.0  # of the new tokens
    stop_reason: str | None = None  # None until it is finished

    @property
    def can_end(self) -> bool:
        """Whether the text would satisfy every constraint if it ended here."""
        return all(constraint.can_end for constraint in self.constraints)

    @property
    def next_is_forced(self) -> bool:
        """Whether a constraint dictates the next token."""
        return any(constraint.forces_token for constraint in self.constraints)

    @property
    def record_end(self) -> RecordEnd | None:
        """The constraint that ends it with its record, if it has one."""
        return next((each for each in self.constraints if isinstance(each, RecordEnd)), None)

    def mask(self, log_p: Array) -> None:
        """Set to -∞ the log probability of each token that may not come next. log_p is (V,)."""
        forcing = next((each for each in self.constraints if each.forces_token), None)
        for constraint in self.constraints:
            if forcing in (None, constraint) or constraint.is_absolute:
                constraint.mask(log_p)

    @property
    def outlook(self) -> float:
        """A rough log probability that the text can end well from here."""
        return sum(constraint.outlook for constraint in self.constraints)

    def add_outlooks(self, scores: Array) -> None:
        """Add to each token's score, (V,), the outlook that it would lead to."""
        for constraint in self.constraints:
            if (outlooks := constraint.outlooks()) is not None:
                scores += outlooks

    def append(self, token: int, text: str, log_prob: float) -> None:
        """Add a token. Its text passes through each constraint, any of which may end it."""
        stop_reason = None
        for constraint in self.constraints:
            text = constraint.advance(token, text)
            stop_reason = stop_reason or constraint.stop_reason
        self.last_token = token
        self.text += text
        self.length += 1
        self.log_prob += log_prob
        if stop_reason:
            self.finish(stop_reason)

    def finish(self, stop_reason: str) -> None:
        """End the text here, and release whatever the constraints were holding back."""
        self.stop_reason = stop_reason
        for constraint in reversed(self.constraints):
            self.text += constraint.held_text

    def fork(self) -> "Hypothesis":
        """Return a copy that can grow without affecting this one."""
        forked = Hypothesis(**vars(self))
        forked.constraints = [constraint.fork() for constraint in self.constraints]
        forked.detokenizer = copy.copy(self.detokenizer)
        return forked

    def take_text(self) -> str:
        """Remove and return the text so far, so that a long sample need not be kept."""
        text, self.text = self.text, ""
        return text


class Forbidden(NamedTuple):
    """What no sample may hold. It is read once, however many seeds there are."""

    avoided: "Sequence[Avoided]" = ()
    sources: "Sequence[SourceNgrams]" = ()


def read_forbidden(model: ModelData, options: SampleOptions, warn: Warn) -> Forbidden:
    """What --avoid, --avoid-file and --no-copy name."""
    avoided, sources = [], []
    if options.avoid or options.avoid_file:
        from rnncli.sampling.avoid import Avoided, is_phrase, strings_to_avoid

        strings, fixed = strings_to_avoid(options), re.split(r"(?<!\\)_", options.template or "")
        for wraps in False, True:  # in a stream, a line end may stand where a phrase has a space
            if some := [s for s in strings if wraps == (not model.lines and is_phrase(s))]:
                avoided.append(Avoided(some, model.vocabulary, wraps))
        if any(one.occur_in(one.as_read(unescape(part))) for one in avoided for part in fixed):
            raise UsageError("The fixed text of --template holds a text that is to be avoided.")
    if options.no_copy:
        from rnncli.formats.inputs import Inputs, is_text_by_name
        from rnncli.sampling.copying import SourceNgrams

        is_text = options.field is None and all(map(is_text_by_name, options.source))
        reading = ReadOptions("text" if is_text else None, options.field, encoding=options.encoding)
        inputs = Inputs(options.source, reading, warn)
        wraps = not model.lines and writes_spaces(model.vocabulary)
        if wraps and model.vocabulary.tokenizer.level == "word":  # whose spaces are no tokens
            sources.append(SourceNgrams(options.no_copy, model, inputs.again(), wraps=False))
        sources.append(SourceNgrams(options.no_copy, model, inputs, wraps))
    return Forbidden(avoided, sources)


class Decoder:
    """Continues one seed, with a batch of hypotheses that grow a token at a time.

    Call `start`, and then `predict`, `constrain` and `append` for each token. Between steps the
    caller may drop, reorder or fork the hypotheses, and the network's state follows them.
    """

    def __init__(
        self,
        predictor: Predictor,
        seed: str,
        options: SampleOptions,
        forbidden: Forbidden,
        usual_length: int,
    ) -> None:
        """Without --length, a stream's text ends near the `usual_length`."""
        self._forbidden, self._usual_length = forbidden, usual_length
        self.model = model = predictor.model
        self.vocabulary = model.vocabulary
        self.options = options
        self.seed = universal_newlines(valid_text(seed))  # it is echoed as typed
        self._read = self.vocabulary.in_known_case(clean(self.seed))
        self.seed_tokens = self.vocabulary.split(self._read)
        self._rules = None if options.is_raw else Rules(model, self._read)
        is_left_open = options.length is None and not (options.stop or model.lines)
        self._seeks_an_end = is_left_open and not options.is_raw
        self._writes_a_record = model.record_end is not None and usual_length == DEFAULT_LENGTH
        self.slots = []
        if options.template is not None:
            from rnncli.sampling.template import parse_template

            self.slots = parse_template(options.template, self.vocabulary)
        self.max_length = self._max_length()
        self.pattern = None  # as it is before the first token
        if options.pattern is not None:
            from rnncli.sampling.pattern import Matcher, Pattern

            self.pattern = Pattern(
                Matcher(options.pattern, model, self.max_length), self.max_length
            )
            # The pattern keeps to the length itself, and its closing line end is not counted.
            self.max_length = 0 if self.pattern.stop_reason else self.max_length + 1

        self._predictor = predictor
        ids = self.vocabulary.encode(self.seed_tokens)
        self._ngrams = None
        is_prose = self._seeks_an_end and not self._writes_a_record and model.habits.has_sentences
        may_loop = is_prose and len(self.vocabulary) > MANY_TOKENS
        if options.no_repeat or may_loop:
            from rnncli.sampling.repeats import SeedNgrams

            self._ngrams = SeedNgrams(options.no_repeat or USUAL_NO_REPEAT, ids.tolist())
        self._root = self._new_hypothesis(self.seed_tokens)
        self._seed_state = self._read_seed(np.concatenate([[LINE_END], ids]))
        self._state = self._seed_state
        self._batch_size = 1  # the rows of self._state

    @property
    def needs_search(self) -> bool:
        """Whether a later part of the text is fixed, so that the earlier tokens must suit it."""
        return bool(self.slots or self.pattern)

    def start(self, count: int) -> list[Hypothesis]:
        """Go back to the end of the seed, and return that many hypotheses with no text yet."""
        self._state = self._seed_state
        self._batch_size = 1
        return [self._root.fork() for _ in range(count)]

    def predict(self, hypotheses: Sequence[Hypothesis]) -> Array:
        """Run the network one step, and return each hypothesis's next log probabilities, (B, V)."""
        x = self._next_inputs(hypotheses)
        log_p, self._state = self._predictor.step(x, self._state)
        return log_p

    def to_cool(self, log_p: Array, temperature: float) -> Array:
        """Return what to divide by the temperature, so that only the network's logits are cooled.

        If the cache's part were sharpened too, a sample would soon repeat itself.
        """
        added = self._predictor.added_by_cache
        if added is None or temperature >= 1:
            return log_p
        logits = log_p.copy()  # token healing may have added columns
        logits[:, : added.shape[1]] -= (1 - temperature) * added
        return logits

    def can_draw_runs(self, hypotheses: Sequence[Hypothesis]) -> bool:
        """Whether the kernel is there, and no constraint has a say in the tokens from here on."""
        constraints = (each for hypothesis in hypotheses for each in hypothesis.constraints)
        return bool(self._predictor.kernel) and all(each.only_watches for each in constraints)

    def draw_runs(self, hypotheses: Sequence[Hypothesis], how: Sampling, uniforms: Array) -> None:
        """Let the kernel draw a token for each random number, (T, B), and append them."""
        x, kernel = self._next_inputs(hypotheses), self._predictor.kernel
        assert kernel, "see can_draw_runs"
        tokens, log_p, self._state = kernel.sample(x, self._state, how, uniforms)
        runs = zip(hypotheses, tokens.T.tolist(), require_finite(log_p).T.tolist(), strict=True)
        for hypothesis, run, log_probs in runs:
            for token, log_prob in zip(run, log_probs, strict=True):
                if self.append(hypothesis, token, log_prob).stop_reason:
                    break

    def constrain(self, hypotheses: Sequence[Hypothesis], log_p: Array) -> None:
        """In each hypothesis's row of log_p, (B, V), set to -∞ what its constraints forbid."""
        for row, hypothesis in enumerate(hypotheses):
            hypothesis.mask(log_p[row])

    def append(self, hypothesis: Hypothesis, token: int, log_prob: float) -> Hypothesis:
        """Add a token to a hypothesis, in place, and return the hypothesis to go on with."""
        text = hypothesis.detokenizer.write(self.vocabulary.tokens[token])
        if token == LINE_END and (ending := hypothesis.record_end):
            ending.a = self._predictor.a[hypothesis.row]
        hypothesis.append(token, text, log_prob)
        if hypothesis.length >= self.max_length and not hypothesis.stop_reason:
            hypothesis.finish("length")
        return hypothesis

    def token_text(self, token: int) -> str:
        """Return a token as --next lists it."""
        return self.vocabulary.shown(token)

    def _next_inputs(self, hypotheses: Sequence[Hypothesis]) -> Array:
        """Give each hypothesis its row of the state, in order, and return its last token, (B,)."""
        rows = [hypothesis.row for hypothesis in hypotheses]
        if rows != list(range(self._batch_size)):
            self._state = self._predictor.select(self._state, rows)
            self._batch_size = len(rows)
            for row, hypothesis in enumerate(hypotheses):
                hypothesis.row = row
        return np.array([hypothesis.last_token for hypothesis in hypotheses], np.intp)

    def _max_length(self) -> int:
        if self.options.length is not None:
            return self.options.length
        if self.slots:
            return len(self.slots)
        if self.model.lines or (self._seeks_an_end and self._writes_a_record):
            return MAX_LINE_LENGTH
        return self._usual_length * (LONGEST if self._seeks_an_end else 1)

    def _read_seed(self, inputs: Array) -> Array:
        """Return the state after all the inputs but the last, which the first step reads."""
        return self._predictor.read(inputs[:-1], self._predictor.initial_state(1))

    def _new_hypothesis(self, tokens: Sequence[str]) -> Hypothesis:
        """Return a hypothesis that follows these tokens, with the constraints that are in use."""
        ids = self.vocabulary.encode(tokens).tolist()
        detokenizer = self.vocabulary.tokenizer.detokenizer()
        detokenizer.follow(tokens, self._read)
        before = self._read
        if self.vocabulary.tokenizer.level == "subword":  # healing may have cut the seed's end off
            before = b"".join(map(piece_bytes, tokens)).decode(errors="ignore")

        constraints: list[Constraint] = [NoUnknown()]
        if self._ngrams:
            from rnncli.sampling.repeats import NoRepeat

            repeats = NoRepeat(self._ngrams, len(ids))
            constraints.append(self.pattern.with_repeats(repeats) if self.pattern else repeats)
        elif self.pattern:
            constraints.append(self.pattern.fork())
        if self.slots:
            from rnncli.sampling.template import Template

            constraints.append(Template(self.slots, self.vocabulary, copy.copy(detokenizer)))
        elif self.model.lines:
            constraints.append(OneLine(self.seed))
        if self.vocabulary.tokenizer.level == "subword":
            constraints.append(ValidUtf8(self.vocabulary))
        for avoided in self._forbidden.avoided:
            from rnncli.sampling.avoid import Avoid

            constraints.append(Avoid(avoided, before, copy.copy(detokenizer)))
        for source in self._forbidden.sources:
            from rnncli.sampling.copying import no_copy

            constraints.append(no_copy(source, ids, before))
        if self._ngrams and self.slots:
            from rnncli.sampling.repeats import NoFixedRepeat

            index = self.vocabulary.index
            template = [index.get(slot.token, UNK) if slot.token else None for slot in self.slots]
            constraints.append(NoFixedRepeat(self._ngrams, template))
        stops = [stop for stop in map(unescape, self.options.stop) if stop]
        if self._rules:
            constraints += self._default_constraints(self._rules, before, stops)
        if stops:  # last, so that it sees the text as the others have left it
            constraints.append(StopStrings(stops))

        hypothesis = Hypothesis(constraints, detokenizer, last_token=ids[-1] if ids else LINE_END)
        if self.max_length == 0:
            hypothesis.finish("length")
        return hypothesis

    def _default_constraints(self, rules: Rules, before: str, stops: list[str]) -> list[Constraint]:
        closes = bool(stops) and {*PAIRS, *PAIRS.values()}.isdisjoint("".join(stops))
        found: list[Constraint] = []
        if rules.has_any:
            found.append(WellFormed(rules, before, self.max_length, closes, self._seeks_an_end))
        if self._seeks_an_end and self._writes_a_record:
            found.append(RecordEnd(rules, before, MAX_LINE_LENGTH * 4 // 5, self.model))
        elif self._seeks_an_end:
            length = round(SHORTEST * self._usual_length)
            found.append(Ending(rules, before, length, self.model.habits.has_sentences))
        return found
