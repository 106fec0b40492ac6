"""`app`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data_modules.errors import UserError, require_extra, require_positive

MAX_UPLOAD_MEGABYTES = 100


@dataclass
class ServedRun:
    """A loaded model, and how to make its reader study."""

    path: Path
    model: Any
    study: Path
    study_options: dict[str, Any]


@dataclass
class Served:
    """What the page's script, which Streamlit runs in this process, shows."""

    runs: list[ServedRun] = field(default_factory=list)
    slides: list[Any] = field(default_factory=list)
    study_only: bool = False


served = Served()


def serve(
    runs: Sequence[str | Path],
    flags: Sequence[str] = (),
    *,
    slides: Sequence[str | Path] = (),
    study: str | Path | None = None,
    pairs: int = 20,
    seed: int = 0,
    port: int | None = None,
    device: str | None = None,
    trust: Collection[str] = (),
) -> None:
    """Serve the app on loopback until interrupted. `flags` change the data that a new study takes real images from."""
    require_extra("app", "streamlit")
    require_positive(pairs=pairs, port=port)
    if seed < 0 or (study and len(runs) > 1):
        raise UserError("--seed must be zero or more, and --study takes one run.")
    from streamlit.web import cli

    from data_modules.slides.reader import Slide
    from histosynth.app.study_pairs import check_study_flags, open_study
    from histosynth.runs.loading import load

    options = {"flags": list(flags), "pairs": pairs, "seed": seed, "trust": trust}
    for run in runs:
        model, path = load(run, device=device, trust=trust), Path(run)
        folder = Path(study) if study else path / "study" if path.is_dir() else path.with_name(f"{path.stem}-study")
        served.runs.append(ServedRun(path, model, folder, options))
        check_study_flags(path, flags, trust)
    served.slides, served.study_only = [Slide(Path(slide)) for slide in slides], bool(study)
    for slide in served.slides:
        slide.require_brightfield()
    if study:
        open_study(served.runs[0])
    settings = {
        "server.address": "127.0.0.1",
        "server.allowedHosts": "127.0.0.1",
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": MAX_UPLOAD_MEGABYTES,
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "minimal",
        "runner.magicEnabled": False,
    } | ({"server.port": port} if port else {})
    script = str(Path(__file__).with_name("page.py"))
    words = [f"--{name}={value}" for name, value in settings.items()]
    cli.main(["run", script, *words, "--server.allowedHosts=localhost"], standalone_mode=False)
