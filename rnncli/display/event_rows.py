"""The events of a run as rows, for `train --json`."""

from rnncli import keys
from rnncli.serialize import Row
from rnncli.training.events import Done, Event, Start, Step, Validation

STEP_EVENTS = 200  # at most


class EventRows:
    """Turns the events of one run into the rows of `train --json`."""

    def __init__(self) -> None:
        self._interval: int | None = None  # which of the STEP_EVENTS parts had the last step

    def row(self, event: Event) -> Row | None:
        """Return the event's row. A notice has none, and nor has a step soon after another."""
        match event:
            case Start(model=model):
                return {
                    "event": "start",
                    **keys.pick(model.config, keys.CONFIG),
                    **keys.pick(event.plan, keys.PLAN),
                    "parameters": model.config.parameters,
                    "vocabulary": len(model.vocabulary),
                    **keys.pick(event, keys.START),
                    **keys.pick(model.config, keys.NGRAM_CONFIG),
                    **keys.pick(event.plan, keys.NGRAM_PLAN),
                    "multi_label": model.config.multi_label,
                }
            case Step():
                interval = int(event.progress * STEP_EVENTS)
                if interval != self._interval:
                    self._interval = interval
                    return {"event": "step", **keys.pick(event, keys.STEP)}
            case Validation():
                return {"event": "validation", **keys.pick(event, keys.VALIDATION)}
            case Done():
                return {"event": "done", **keys.pick(event, keys.DONE)}
        return None
