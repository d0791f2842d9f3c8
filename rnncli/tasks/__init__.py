"""The three tasks. Each knows its own data, its head and its metrics, so no other code has to."""

from rnncli.tasks.labelling import Classifier, Tagger
from rnncli.tasks.language_model import LanguageModel
from rnncli.tasks.task import Task

TASKS: dict[str, Task] = {"lm": LanguageModel(), "tag": Tagger(), "classify": Classifier()}

__all__ = ["TASKS", "Task"]
