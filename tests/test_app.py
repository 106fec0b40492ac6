"""The app in a real browser. Every answer in the study is scripted, not a person's."""

import base64
import io
import json
import re
import socket
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import histosynth
from data_modules.tensors import to_pixels, to_tensor
from tests.helpers import retina, save, start, tissue, wait_for
from tests.slide_files import write_tiff

pytestmark = pytest.mark.slow


@contextmanager
def serving(browser, *words):
    """Yield a function that opens the app in a new browser session. It must talk to nothing but the app."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process, address, requests = start("app", *words, "--port", port), f"http://127.0.0.1:{port}", []

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def open_page():
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(90_000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        return page

    try:
        wait_for(listening, process)
        yield open_page
        assert all(url.startswith((address, "blob:", "data:")) for url in requests)
    finally:
        for context in browser.contexts:
            context.close()
        process.kill()
        process.communicate()


def shown(page):
    sources = page.locator("[data-testid=stMain] img").evaluate_all("images => images.map(image => image.src)")
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))) for source in sources]


def until_shown(page, *expected):
    """Wait until the page's last pictures are exactly these."""
    for _ in range(600):
        if len(found := shown(page)[-len(expected) :]) == len(expected) and all(map(np.array_equal, found, expected)):
            return
        page.wait_for_timeout(100)
    pytest.fail(page.inner_text("body"))


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_the_editor_translates_edits_downloads_and_survives_bad_uploads(trained, browser):
    model, image = histosynth.load(trained("stain/xai_cyclegan-smoke")), tissue(5, 70, 90)
    write_tiff("slide.tif", slide := tissue(6, 700), microns=1)

    def translated(pixels, **options):
        return to_pixels(model.translate(to_tensor(pixels), **options))

    with serving(browser, "run", "--slides", "slide.tif") as open_page:
        upload = (page := open_page()).locator("input[type=file]")
        Path("**notes**.png").write_text("not an image")
        upload.set_input_files("**notes**.png")
        page.get_by_text("**notes**.png is not a readable image").wait_for()
        Image.new("1", (7000, 7000)).save("huge.png")
        upload.set_input_files("huge.png")
        page.get_by_text("49,000,000 pixels, and the limit is 36,000,000").wait_for()

        upload.set_input_files(save("with alpha.tif", np.dstack([image, np.full((70, 90), 255, np.uint8)])))
        until_shown(page, image, translated(image), translated(image))
        page.get_by_role("slider", name="Direction 2").press("End")
        until_shown(page, edited := translated(image, edit=[0, 3]))
        assert not np.array_equal(edited, translated(image))
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        with zipfile.ZipFile(download.value.path()) as archive:
            assert np.array_equal(Image.open(archive.open("result.png")), edited)
            assert json.loads(archive.read("settings.json"))["edit"] == [0, 3, 0, 0]

        page.get_by_role("button", name="Reset").click()
        page.get_by_text("Target to source").click()
        until_shown(page, translated(image, reverse=True))
        choose(page, "Input", "slide.tif")
        region = slide[222:478, 222:478].copy()
        until_shown(page, region, *[translated(region, reverse=True)] * 2)


def test_the_other_tasks_show_what_the_api_gives(trained, browser):
    histosynth.fit("synthesis/fast-smoke", {"model.conditional": True}, run_dir="tissue")
    runs = [
        "tissue",
        *(trained(f"{r}-smoke", r.replace("/", "-")) for r in ("fundus/fast", "sr/fast", "fundus/segmenter")),
    ]
    tissues, retinas, upscaler, _ = map(histosynth.load, runs)
    with serving(browser, *runs) as open_page:
        choose(page := open_page(), "Class", "tumour")
        page.get_by_role("spinbutton", name="Seed").fill("7")
        page.keyboard.press("Enter")
        page.get_by_text("Interpolate").click()
        until_shown(page, *to_pixels(tissues.generate(8, seed=7, label="tumour", interpolate=6)))

        choose(page := open_page(), "Run", "fundus-fast")
        page.get_by_role("slider", name="Vessel density").press("End")
        until_shown(page, *to_pixels(retinas.generate(8, tau=0.4)))

        choose(page, "Run", "sr-fast")
        page.get_by_text("Original", exact=True).wait_for()
        page.get_by_text("Reduce first").click()
        page.get_by_text("Original", exact=True).wait_for(state="detached")
        page.locator("input[type=file]").set_input_files(save("small.png", small := tissue(1, 40)))
        until_shown(page, *(to_pixels(m.upscale(to_tensor(small))) for m in (histosynth.load("bicubic"), upscaler)))

        choose(page := open_page(), "Run", "fundus-segmenter")
        page.get_by_text("Upload a fundus photograph").wait_for()
        page.locator("input[type=file]").set_input_files(save("eye.png", retina(0)[0]))
        page.get_by_text("Model-labelled masks").wait_for()


def test_two_scripted_readers_are_blinded_and_can_come_back(trained, browser):
    def arrive(reader):
        page = open_page()
        page.get_by_label("Your name").fill(reader)
        page.keyboard.press("Enter")
        return page

    def answer(page, number, rightly):
        page.get_by_text(f"Pair {number} of 3").wait_for()
        page.locator("[data-stale=true]").first.wait_for(state="detached")
        page.locator("[data-testid=stMain] img").wait_for()
        (picture,) = shown(page)
        assert not re.search(
            r"generated|synthetic|-real\b|accuracy", page.inner_html("[data-testid=stMain]"), re.IGNORECASE
        )
        on_the_left = any(
            np.array_equal(picture[:, : len(picture)], Image.open(f)) for f in Path().glob("s/pairs/*real*")
        )
        page.get_by_text("Left" if on_the_left == rightly else "Right", exact=True).click()
        page.get_by_text("2", exact=True).click()
        page.get_by_label("Comment").fill("scripted")
        page.get_by_role("button", name="Save and go on").click()

    with serving(browser, trained("sr/fast-smoke"), "--study", "s", "--pairs", 3) as open_page:
        first, second = arrive("scripted one"), arrive("scripted two")
        first.get_by_role("button", name="Save and go on").click()
        first.get_by_text("Pick the real image").wait_for()
        answer(first, 1, rightly=True)
        answer(second, 1, rightly=False)
        for page in (first, second):
            page.get_by_text("Pair 2 of 3").wait_for()
        assert len(list(Path("s/answers").rglob("*.json"))) == 2
        again = arrive("Scripted One")
        answer(again, 2, rightly=True)
        answer(again, 3, rightly=True)
        again.get_by_text("Accuracy 75.0%").wait_for()
        with again.expect_download() as download:
            again.get_by_role("button", name="Download").click()
        assert "scripted two" in Path(download.value.path()).read_text()
