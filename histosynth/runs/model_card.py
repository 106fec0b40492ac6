"""The model card. It is built from settings, scores and hashes, so it holds no images and no file names."""

import json
from collections.abc import Mapping
from importlib.metadata import version

from data_modules.errors import UserError
from histosynth.metrics.results import INTERVALS, is_medical_check
from histosynth.runs.checkpoint import Checkpoint
from histosynth.runs.folder import RunFolder
from histosynth.runs.weights_file import without_paths
from histosynth.tasks import Task

_LIMITS = {
    "sr": "The added detail is computed, not scanned. The model undoes bicubic reduction, not the blur of a real lens.",
    "stain": "A virtual stain can invent or miss positive cells while passing every check.",
    "synthesis": "The images show no real patient. The memorisation check does not find shifted or partial copies.",
    "fundus": "Every mask is model-labelled. Synthetic retinas show no real patient, and their disease is not graded.",
}
_EVERY_MODEL = [
    "For research only. Not for diagnosis.",
    "The scores hold for data like the test split. Another scanner, camera, stain or scale needs its own test.",
    "The training data's terms may also bind these weights.",
]


def model_card(task: Task, checkpoint: Checkpoint, folder: RunFolder | None, usage: Mapping[str, object]) -> str:
    """Markdown. `usage` describes the exported file."""
    config, header = checkpoint.config, checkpoint.header
    origin = {
        "recipe": config["recipe"],
        "steps": checkpoint.step,
        "seed": config["seed_everything"],
        "data": config["data"]["class_path"].rpartition(".")[2],
        "data_fingerprint": header["training_data"],
        "microns_per_pixel": header["microns_per_pixel"],
        "copies or patients dropped across splits": header["leaks_removed"],
        "model": without_paths(config["model"]),
        "exported by": f"histosynth {version('histosynth')}",
    }
    limits = [*_EVERY_MODEL, *filter(None, [_LIMITS.get(task.kind), task.protocol().get("notice")])]
    sections = {"File": _block(usage), "Training": _block(origin), **_scores(checkpoint, folder)}
    sections["Limits"] = "\n".join(f"- {limit}" for limit in limits)
    return (
        "\n\n".join([f"# Model card: {task.kind}", *(f"## {title}\n\n{text}" for title, text in sections.items())])
        + "\n"
    )


def _scores(checkpoint: Checkpoint, folder: RunFolder | None) -> dict[str, str]:
    """Only those of this very checkpoint."""
    try:
        stored = json.loads(folder.scores.read_bytes()) if folder and folder.scores.exists() else {}
        if stored.get("protocol", {}).get("step") != checkpoint.step:
            return {
                "Scores and medical checks": "These weights are not scored. Run `histosynth test`, and export again."
            }
        intervals = stored["protocol"].pop(INTERVALS, {})
        rows = {
            name: f"| {name} | {score:.4g} | {' to '.join(f'{end:.4g}' for end in intervals.get(name, ()))} |"
            for name, score in stored["scores"].items()
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UserError("The run's scores.json is damaged. Run `histosynth test` again.") from None

    def table(checks: bool) -> str:
        lines = [row for name, row in rows.items() if is_medical_check(name) == checks]
        return "\n".join(["| Name | Value | 95% interval |", "|---|---|---|", *lines]) if lines else "None apply."

    return {"Scores": table(False), "Medical checks": table(True), "Protocol": _block(stored["protocol"])}


def _block(facts: Mapping[str, object]) -> str:
    """JSON keeps a user's text on its own line, where it cannot end the block."""
    return f"```json\n{json.dumps(facts, indent=2, ensure_ascii=False)}\n```"
