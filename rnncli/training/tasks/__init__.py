"""The three tasks. Each knows how to read its own data, and how to validate on it."""

from rnncli.training.tasks.labellers import Classifier, Tagger
from rnncli.training.tasks.language_model import LanguageModel
from rnncli.training.tasks.task import Task

TASKS: dict[str, Task] = {"lm": LanguageModel(), "tag": Tagger(), "classify": Classifier()}

__all__ = ["TASKS", "Task"]
