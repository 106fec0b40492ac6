"""One function per command: it calls the Python API and prints. Its docstring is the command's help."""

import json
import textwrap
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import histosynth
from data_modules.errors import UserError
from data_modules.files import refuse_existing, write_text
from histosynth.metrics.results import INTERVALS, Results
from histosynth.runs.sweeps.folder import FINAL_STATES


def demo(arguments: Namespace, flags: list[str]) -> None:
    """Train and score on built-in data, and write a report."""
    print(f"Open {histosynth.demo(arguments.out)}")


def recipes(arguments: Namespace, flags: list[str]) -> None:
    """List the recipes and what each needs."""
    from histosynth.runs.recipes import sweeps

    listed = histosynth.recipes()
    width = max(len(recipe.name) for recipe in listed) + 2
    for name, about, needs in listed:
        print(textwrap.fill(about, 118, initial_indent=name.ljust(width), subsequent_indent=" " * width))
        print(f"{'':{width}}Needs: {needs}")
    print("\nFor `histosynth sweep`:")
    for name, about in sweeps().items():
        print(f"{name:{width}}{about}")


def fit(arguments: Namespace, flags: list[str]) -> None:
    """Train a model from a recipe or a config file."""
    _announce(histosynth.fit(flags=flags))


def resume(arguments: Namespace, flags: list[str]) -> None:
    """Continue a run exactly where it stopped."""
    _announce(histosynth.resume(arguments.run, flags, trust=arguments.trust))


def test(arguments: Namespace, flags: list[str]) -> None:
    """Score a run on its held-out split, and write scores.json."""
    results = histosynth.test(arguments.run, flags, trust=arguments.trust)
    if _is_first_rank():
        _print_results(results, arguments.json)


def generate(arguments: Namespace, flags: list[str]) -> None:
    """Draw images from a trained synthesis or fundus model."""
    options = _given(arguments, "seed label truncation interpolate tau masks batch_size overwrite")
    _load(arguments, "synthesis").generate_files(arguments.count, arguments.out, **options)
    print(f"Wrote {arguments.count} synthetic image(s) to {arguments.out}")


def translate(arguments: Namespace, flags: list[str]) -> None:
    """Restain images or a slide with a trained model. The result is not for diagnosis."""
    model = _load(arguments, "stain")
    edit = [strength for strengths in arguments.edit or () for strength in strengths]
    _convert(arguments, model.translate_files, model.translate_slide, reverse=arguments.reverse, edit=edit)
    print("A virtual stain is not for diagnosis." + (" Editing can paint in cells that do not exist." if edit else ""))


def upscale(arguments: Namespace, flags: list[str]) -> None:
    """Enlarge images or a slide with a trained model."""
    model = _load(arguments, "sr")
    _convert(arguments, model.upscale_files, model.upscale_slide)


def annotate(arguments: Namespace, flags: list[str]) -> None:
    """Draw vessel or disc masks for fundus photographs with a trained segmenter."""
    written = _load(arguments, "fundus/segmenter").annotate_files(arguments.input, arguments.out, arguments.overwrite)
    print(f"Wrote model-labelled masks for {len(written)} photograph(s) to {arguments.out}. Check its overlay sheet.")


def tile(arguments: Namespace, flags: list[str]) -> None:
    """Cut slides into tiles of tissue."""
    options = _given(arguments, "size downsample min_entropy scene microns_per_pixel slide_microns_per_pixel")
    slides = histosynth.tile(arguments.slides, arguments.out, **options)["slides"]
    print(
        f"{arguments.out} holds {sum(len(s.get('tiles', ())) for s in slides.values())} tiles of {len(slides)} slide(s)"
    )


def evaluate(arguments: Namespace, flags: list[str]) -> None:
    """Score a folder of generated images against real ones."""
    options = _given(arguments, "paired extractor weights samples train sheet niqe niqe_parameters ma device")
    results = histosynth.evaluate(arguments.real, arguments.generated, **options)
    _print_results(results, arguments.json)


def compare(arguments: Namespace, flags: list[str]) -> None:
    """Print a table of runs, and write a page and a CSV file."""
    print(histosynth.compare(arguments.runs, arguments.out, overwrite=arguments.overwrite))
    if arguments.out:
        print(f"\nWrote {arguments.out}, and the table beside it as CSV")


def sweep(arguments: Namespace, flags: list[str]) -> None:
    """Train and test the trials of a sweep file. The same command continues a stopped sweep."""
    slurm = None if arguments.slurm is None else dict(arguments.slurm)
    trials = histosynth.sweep(
        arguments.file, arguments.out, flags, slurm=slurm, **_given(arguments, "size parallel seed retry")
    )
    states = Counter(trial.state if trial.state in FINAL_STATES else "stopped" for trial in trials)
    for trial in trials:
        best = "" if trial.best is None else f"{trial.best:.4f}"
        print(f"{trial.name}  {trial.state:9}{best:>10}  {json.dumps(trial.values)}  {trial.error}".rstrip())
    print(", ".join(f"{count} {state}" for state, count in states.items()) + ".")
    if states["stopped"]:
        raise UserError("Some trials were stopped. Run the same command to continue them.")
    if not states["finished"]:
        raise UserError(f"No trial finished. Their logs are in {Path(arguments.out, 'logs')}.")
    print(f"Compare them with: histosynth compare {arguments.out} --out report.html")


def dashboard(arguments: Namespace, flags: list[str]) -> None:
    """Show live curves and samples of a folder of runs in TensorBoard."""
    print(f"Open {histosynth.dashboard(arguments.folder, arguments.port)} and press Ctrl-C to stop", flush=True)
    threading.Event().wait()


def export(arguments: Namespace, flags: list[str]) -> None:
    """Write a model as safetensors or ONNX, check the file, and add a model card."""
    card = histosynth.export(arguments.run, arguments.out, **_given(arguments, "reverse overwrite trust"))
    print(f"Wrote {arguments.out}, which gives the model's outputs, and its card {card}")


def app(arguments: Namespace, flags: list[str]) -> None:
    """Edit stains, browse samples and run a reader study in the browser."""
    from histosynth.app.launch import serve

    serve(arguments.runs, flags, **_given(arguments, "slides study pairs seed port device trust"))


def study(arguments: Namespace, flags: list[str]) -> None:
    """Summarise a reader study, and write its answers as CSV."""
    from histosynth.app.study import Study

    opened = Study(Path(arguments.folder))
    print(opened.summary())
    if arguments.out:
        out = Path(arguments.out)
        refuse_existing([out] if out.exists() else [], arguments.overwrite)
        write_text(out, opened.as_csv())


def _given(arguments: Namespace, names: str) -> dict[str, Any]:
    """The options that were set, so that the API's defaults apply to the others."""
    return {name: value for name in names.split() if (value := getattr(arguments, name)) is not None}


def _convert(arguments: Namespace, files: Callable[..., Any], slide: Callable[..., Any], **options: Any) -> None:
    from data_modules.slides.reader import is_slide

    source = Path(arguments.input)
    slide_options = _given(arguments, "scene microns_per_pixel slide_microns_per_pixel layout compression")
    if source.is_file() and is_slide(source):
        print(f"Wrote {slide(source, arguments.out, overwrite=arguments.overwrite, **slide_options, **options)}")
    elif slide_options:
        raise UserError(f"--{next(iter(slide_options))} applies to slides only, and {source} is not one.")
    else:
        written = files(source, arguments.out, **_given(arguments, "tile overwrite"), **options)
        print(f"Wrote {len(written)} image(s) to {arguments.out}")


def _load(arguments: Namespace, kind: str) -> Any:
    model = histosynth.load(
        arguments.run, device=arguments.device, precision=arguments.precision, trust=arguments.trust
    )
    if not hasattr(model, f"{arguments.command}_files"):
        (use,) = (name.removesuffix("_files") for name in dir(model) if name.endswith("_files"))
        raise UserError(
            f"`{arguments.command}` needs a {kind} run, and {arguments.run} is a {model.task.kind} run for `{use}`."
        )
    return model


def _is_first_rank() -> bool:
    from histosynth.runs.ranks import is_first_rank

    return is_first_rank()


def _announce(run: object) -> None:
    if _is_first_rank():
        print(f"Trained {run}. Score it with: histosynth test {run}")


def _print_results(results: Results, as_json: bool) -> None:
    if as_json:
        print(results.to_json(), end="")
        return
    width = max(map(len, [*results.scores, *results.protocol])) + 2
    intervals = results.protocol.get(INTERVALS, {})
    for name, score in results.scores.items():
        interval = "  (95%: {:.4f} to {:.4f})".format(*intervals[name]) if name in intervals else ""
        print(f"{name:{width}}{score:.4f}{interval}")
    print()
    for name, fact in results.protocol.items():
        if fact not in (None, {}, []) and name != INTERVALS:
            print(
                f"{name:{width}}{'; '.join(f'{k}: {v}' for k, v in fact.items()) if isinstance(fact, dict) else fact}"
            )
