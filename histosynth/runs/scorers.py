"""Which scores each task gets."""

from histosynth.callbacks.paired_scores import PairedScores
from histosynth.callbacks.scoring import Scorer
from histosynth.tasks import Task


def scorers_for(task: Task) -> list[Scorer]:
    """The score callbacks of a task."""
    return [PairedScores(reference="bicubic")] if task.kind == "sr" else []
