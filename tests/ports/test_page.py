"""The page, in Chromium. Screenshots are left in build-web."""

import functools
import http.server
import shutil
import threading

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from playwright.sync_api import expect, sync_playwright

from helpers import ROOT, assert_sound, fix, parse

BUILD = ROOT / "build-web"
SWIN = ROOT / "examples" / "swin.onnx"
# The page knows of no installed runtime.
NEWEST = ["--target", "ort:99"]
expect.set_options(timeout=30_000)


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def address():
    handler = functools.partial(Handler, directory=BUILD / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, address):
    """It must end without an error, and having asked only for its own files."""
    with browser.new_context(viewport={"width": 1100, "height": 900}) as context:
        requests, errors = [], []
        context.on("request", lambda request: requests.append((request.method, request.url)))
        opened = context.new_page()
        opened.on("pageerror", lambda error: errors.append(error))
        opened.goto(address)
        yield opened
    assert errors == []
    own = (address, f"blob:{address}", "file:")
    assert all(method == "GET" and url.startswith(own) for method, url in requests)


def drop(page, *paths):
    """As the desktop does it, so that folders count too."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for event in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": event, "x": 300, "y": 150, "data": data})


def download(page, name="model.fixed.onnx"):
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").press("Enter")
    assert started.value.suggested_filename == name
    return started.value.path().read_bytes()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_example_by_keyboard(page, tmp_path, scheme):
    page.emulate_media(color_scheme=scheme)
    page.screenshot(path=BUILD / f"start-{scheme}.png")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Repaired 1 of 1 fault.")
    expect(page.locator("#report svg").first).to_contain_text("Reshape")
    page.screenshot(path=BUILD / f"report-{scheme}.png", full_page=True)
    _, fixed = fix(shutil.copy(SWIN, tmp_path), *NEWEST)
    assert download(page, "swin.fixed.onnx") == fixed.read_bytes()
    assert_sound(fixed)


def test_each_target_and_an_opset(page, case):
    model = case("core-window-reverse") / "model.onnx"
    drop(page, model)
    page.get_by_label("Opset").fill("17")
    page.keyboard.press("Tab")
    for option in page.locator("#target option").all()[1:]:
        page.get_by_label("Target").select_option(target := option.get_attribute("value"))
        assert download(page) == fix(model, "--target", target, "--opset", 17)[1].read_bytes()
    page.get_by_label("Opset").fill("99")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("the opset must be from 9")


def test_an_alternative(page, case):
    model = case("net-token-pruning-twin-a") / "model.onnx"
    drop(page, model)
    expect(page.get_by_role("status")).to_contain_text("guess")
    guessed = download(page)
    page.screenshot(path=BUILD / "guess.png", full_page=True)
    page.get_by_role("radio").first.press("ArrowDown")
    expect(page.get_by_role("status")).to_have_text("Repaired 1 of 1 fault.")
    expect(page.get_by_role("radio").nth(1)).to_be_focused()
    assert guessed != download(page) == fix(model, *NEWEST, "--choose", 2)[1].read_bytes()


def test_a_dynamic_axis(page, save):
    model = save(
        "g (float[1, 6] x) => (float[1, 2, 3] y) <int64[3] s = {1, 2, 3}> { y = Reshape(x, s) }"
    )
    drop(page, model)
    expect(page.get_by_role("status")).to_have_text("No faults found.")
    page.get_by_text("Dynamic axes").press("Enter")
    page.get_by_label("axis 0").fill("batch")
    page.keyboard.press("Tab")
    assert download(page) == fix(model, *NEWEST, "--dynamic", "x:0=batch")[1].read_bytes()
    page.screenshot(path=BUILD / "axes.png", full_page=True)


@pytest.mark.parametrize("location", ["weights.bin", "deep/weights.bin"])
def test_external_data(page, tmp_path, location):
    proto = parse("g (float[300] x) => (float[300] y) { y = Neg(t) t = Add(x, w) }")
    proto.graph.initializer.append(numpy_helper.from_array(np.ones(300, "f"), "w"))
    model = tmp_path / "größe" / "model.onnx"
    (model.parent / location).parent.mkdir(parents=True)
    onnx.save(proto, model, save_as_external_data=True, location=location)
    drop(page, model)
    expect(page.locator("#report")).to_contain_text("external-data-missing")
    drop(page, *([model.parent] if "/" in location else model.parent.iterdir()))
    expect(page.get_by_role("status")).to_have_text("Repaired 1 of 1 fault.")
    assert download(page) == fix(model, *NEWEST)[1].read_bytes()


def test_a_wrong_or_too_large_file(page, tmp_path):
    (pointer := tmp_path / "pointer.onnx").write_text(
        "version https://git-lfs.github.com/spec/v1\n"
    )
    with (huge := tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(1_000_000_000)
    data = SWIN.with_suffix(".npz")
    for paths, words in (
        ([pointer], "Git LFS"),
        ([huge], "too large"),
        ([data], "NumPy"),
        ([data, ROOT / "LICENSE"], "no .onnx file"),
    ):
        drop(page, *paths)
        expect(page.get_by_role("alert")).to_contain_text(words)
    page.screenshot(path=BUILD / "error.png")
    page.locator("#files").set_input_files(SWIN)
    expect(page.get_by_role("status")).to_contain_text("Repaired")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_opened_as_a_file_it_says_how_to_serve_it(page):
    page.goto((BUILD / "site" / "index.html").as_uri())
    expect(page.get_by_role("alert")).to_contain_text("http.server")


def test_a_sample_of_the_corpus_gets_the_bytes_of_the_command_line(page, corpus, tmp_path):
    models = sorted(corpus.glob("*/model.onnx"))[::8]
    page.evaluate("document.body.append(element('input', {id: 'one', type: 'file'}))")
    ask = """async () => {
        window.own ??= new Worker('engine.js');
        const files = chosenFiles(byId('one').files);
        own.postMessage({files, path: 'model.onnx', settings: {}});
        const {repaired} = await new Promise((done) => {
            own.onmessage = ({data}) => data.progress || done(data.result);
        });
        const bytes = new Uint8Array(await repaired.arrayBuffer());
        return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
    }"""
    for model in models:
        page.locator("#one").set_input_files(model)
        _, fixed = fix(shutil.copy(model, tmp_path), *NEWEST)
        assert bytes.fromhex(page.evaluate(ask)) == fixed.read_bytes(), model.parent.name
