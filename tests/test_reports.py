"""Source locations, the formats, and names that try to be more than text."""

import html
import json
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import numpy as np
import onnx
import pytest

from helpers import ROOT, check, parse, run

SWIN = ROOT / "examples" / "swin.onnx"
SWIN_SOURCE = "/home/user/project/models/cases.py"
MIXED = "g (float[n] x, int64[n] i) => (float[n] y) { y = Add(x, i) }"
HOSTILE = (
    "\x1b[2J\x07\x9b\r\n::error::a%0A,\u202e\u2028\"\\</title></pre><script>document.title='pwned'"
    "</script><img src=x>[a](b){0}%n###[warning]x\u00e9\u6a21@@@"
)


@pytest.fixture
def hostile(tmp_path):
    """A lost int() whose node, value, file and source line all have a hostile name."""
    model = onnx.load(SWIN)
    for node in model.graph.node:
        node.name += HOSTILE
        node.doc_string = node.doc_string.replace("cases", HOSTILE.replace("\n", ""))
        node.doc_string = node.doc_string.replace("images", HOSTILE.replace("\n", ""))
        for names in (node.input, node.output):
            names[:] = [name + HOSTILE if name.isdigit() else name for name in names]
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString().replace(b"@@@", b"\xff\xc0\xaf"))
    return path


@pytest.mark.parametrize(
    ("name", "place", "excerpt"),
    [
        ("core-window-reverse-verbose", "models/cases.py:13", "images = int(tiles.size(0) /"),
        ("net-rotary-einsum", "models/sequence.py:21", 'angle = torch.einsum("t,f->tf"'),
        ("net-rotary-einsum-verbose", "models/sequence.py:21", ""),
    ],
)
def test_each_exporter_s_source_line_is_shown(corpus, name, place, excerpt):
    model = corpus / name / "model.onnx"
    (fault,) = check(model).json["faults"]
    assert fault["location"]["text"].endswith(place)
    assert (fault["location"]["excerpt"] or "").startswith(excerpt)
    text = run("check", model).stdout
    assert place in text
    assert excerpt in text


def test_the_underline_stands_under_the_expression():
    lines = run("check", SWIN).stdout.splitlines()
    code, underline = (line for line in lines if line.startswith("   |"))
    start, end = underline.index("^"), underline.rindex("^") + 1
    assert code[start:end] == "tiles.size(0) / (self.rows * self.cols / s / s)"


def test_without_a_source_line_the_module_and_the_way_to_get_one_are_shown(save):
    model = parse(MIXED, producer="pytorch")
    model.graph.node[0].name = "/encoder/0/Add"
    text = run("check", save(model)).stdout
    assert "--> module /encoder/0 " in text
    assert "verbose=True" in text
    assert "verbose=True" not in run("check", SWIN).stdout


def test_json_nests_the_consequences_under_the_root_cause():
    result = check(SWIN)
    (fault,) = result.json["faults"]
    assert result.stdout.count("\n") == 1
    assert (fault["code"], fault["op_type"], fault["fixable"]) == ("lost-int", "Div", True)
    assert [hop["op_type"] for hop in fault["path"]] == ["Div", "Unsqueeze", "Concat", "Reshape"]
    assert (fault["path"][0]["before"], fault["path"][0]["after"]) == ("float", "int64")
    assert fault["rejected_by"] == ["onnx.checker", "onnxruntime"]
    assert fault["consequences"]


def test_the_manual_has_every_json_field(tmp_path):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    out = tmp_path / "out.onnx"
    commands = [
        ["check", SWIN],
        ["check", out],
        ["fix", SWIN, "-o", out, "--data", SWIN.with_suffix(".npz")],
        ["infer", SWIN, "-o", out],
        ["repro", SWIN],
        ["why", SWIN, "Div_5"],
    ]
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "reports.md").read_text()))
    assert keys([run(*words, "--format", "json").json for words in commands]) <= documented


def test_a_long_list_is_complete_but_brief(tmp_path):
    model = tmp_path / "big.onnx"
    script = ROOT / "tools" / "make_big.py"
    arguments = ["nodes", model, "--size", "10000", "--faults", "100"]
    subprocess.run([sys.executable, script, *arguments], check=True, capture_output=True)
    text = run("check", model).stdout
    assert text.count("error[") == len(check(model).codes) == 100
    assert text.count("-->") < 100


def test_sarif_points_at_the_source_line_or_else_the_model(save, tmp_path):
    save(MIXED, "a model.onnx")
    result = run("check", SWIN, "a model.onnx", "missing.onnx", "--format", "sarif", cwd=tmp_path)
    assert (result.returncode, result.json["version"]) == (2, "2.1.0")
    (log,) = result.json["runs"]
    places = [entry["locations"][0]["physicalLocation"] for entry in log["results"]]
    assert [(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places] == [
        (SWIN.as_uri(), 1),
        ("a%20model.onnx", 1),
    ]
    assert f"exported from: {SWIN_SOURCE}:13" in log["results"][0]["message"]["text"]
    assert all(rule["fullDescription"]["text"] for rule in log["tool"]["driver"]["rules"])
    rules = {rule["id"] for rule in log["tool"]["driver"]["rules"]}
    assert rules == {entry["ruleId"] for entry in log["results"]} == {"lost-int", "mixed-types"}
    (invocation,) = log["invocations"]
    assert not invocation["executionSuccessful"]
    assert "missing.onnx" in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_github_annotates_the_line_from_the_current_folder(tmp_path, save):
    model = onnx.load(SWIN)
    for node in model.graph.node:
        node.doc_string = node.doc_string.replace("/home/user/project", str(tmp_path.resolve()))
    (line,) = run("check", save(model), "--format", "github", cwd=tmp_path).stdout.splitlines()
    assert line.startswith("::error file=models/cases.py,line=13,title=onnxmend lost-int::")
    assert "%0Afix (inferred): " in line


CULPRIT = "        images = int(tiles.size(0) / (self.rows * self.cols / s / s))\n"


@pytest.mark.parametrize(
    ("source", "text", "place"),
    [
        ("models/cases.py", "\n" * 12 + CULPRIT, "models/cases.py,line=13"),
        ("models/cases.py", "\n" * 20 + CULPRIT, "models/cases.py,line=21"),
        ("src/models/cases.py", "\n" * 12 + CULPRIT, "src/models/cases.py,line=13"),
        ("export/cases.py", "\n" * 12 + CULPRIT, "export/cases.py,line=13"),
        ("cases.py", "another = 'program'\n" * 20, "export/swin.onnx"),
    ],
)
def test_annotations_land_on_a_file_of_the_repository(tmp_path, source, text, place):
    for folder in (".git", "export", (tmp_path / source).parent):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / source).write_text(text)
    shutil.copy(SWIN, tmp_path / "export")
    github, sarif = (
        run("check", "swin.onnx", "--format", form, cwd=tmp_path / "export")
        for form in ("github", "sarif")
    )
    assert github.stdout.startswith(f"::error file={place},title=")
    where = sarif.json["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert where["artifactLocation"]["uri"] == place.split(",")[0]


def test_a_mismatch_is_a_sarif_result(save, tmp_path):
    np.savez(tmp_path / "data.npz", x=np.float32([1]), y=np.float32([1]))
    model = save("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    (log,) = run("verify", model, "--data", tmp_path / "data.npz", "--format", "sarif").json["runs"]
    assert ("does-not-match", "error") in [(r["ruleId"], r["level"]) for r in log["results"]]
    assert "does-not-match" in [rule["id"] for rule in log["tool"]["driver"]["rules"]]


@pytest.mark.parametrize("form", ["text", "json", "sarif", "github", "html"])
@pytest.mark.parametrize("command", [["check"], ["fix"], ["why", "out"], ["why", "\x1b[2J"]])
def test_names_stay_text(hostile, form, command):
    if command[-1] == "out":
        command = ["why", onnx.load(SWIN).graph.output[0].name]
    result = run(command[0], hostile, *command[1:], "--format", form)
    for stream in (result.stdout, result.stderr):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\u2028]", stream)
        assert "##[" not in stream
    lines = result.stdout.splitlines()
    if form == "github":
        assert all(re.match(r"::(error|notice) file=[^,:]*,(line=13,)?title=", x) for x in lines)
    else:
        assert not any(line.lstrip().startswith("::") for line in lines)
    if form in ("json", "sarif"):
        assert len(lines) == 1
        assert result.json


def test_json_gives_a_hostile_name_back_exactly(hostile):
    (fault,) = check(hostile).json["faults"]
    assert fault["node"] == "Div_5" + HOSTILE.replace("@@@", r"\xff\xc0\xaf")


PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const fits = (inner, outer) => inner.x >= outer.x && inner.x + inner.width <= outer.x + outer.width;
const facts = {
  title: document.title,
  tags: [...new Set(all("body *").map((element) => element.localName))],
  text: document.body.innerText,
  operators: all(".before .op").map((text) => text.textContent),
  before: all(".before .edge text").map((text) => text.textContent),
  after: all(".after .edge text").map((text) => text.textContent),
  spilt: all(".node text, .edge text")
    .filter((text) => !fits(text.getBBox(), text.parentNode.querySelector("rect, path").getBBox()))
    .map((text) => text.textContent),
  marked: all(".plot .bad circle").filter((dot) => dot.getBBox().width > 0)
    .map((dot) => dot.parentNode.textContent),
  scrolls: document.documentElement.scrollWidth > innerWidth,
};
document.currentScript.textContent = "FACTS" + encodeURIComponent(JSON.stringify(facts));
</script>"""


def in_browser(page, tmp_path):
    """What Chromium makes of the page. The content policy is dropped, so escaping stands alone."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    path = tmp_path / "page.html"
    path.write_text(re.sub("<meta http-equiv.*?>", "", page) + PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [browser, *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unquote(html.unescape(re.search("FACTS(.*?)</script>", dom)[1])))


def test_html_draws_the_path_before_and_after(tmp_path):
    page = run("check", SWIN, "--format", "html").stdout
    assert not re.search(r"<script|\b(src|href)=|url\(", page)
    facts = in_browser(page, tmp_path)
    assert facts["operators"] == ["Div", "Unsqueeze", "Concat", "Reshape"]
    assert (facts["before"][:2], facts["after"][:3]) == (["float"] * 2, ["int64"] * 3)
    assert f"{SWIN_SOURCE}:13" in facts["text"]
    assert (facts["spilt"], facts["scrolls"]) == ([], False)


def test_html_plots_a_difference_with_its_culprit_marked(tmp_path):
    models = [SWIN.with_name(name) for name in ("encoder.converted.onnx", "encoder.onnx")]
    facts = in_browser(run("diff", *models, "--format", "html").stdout, tmp_path)
    assert (["Softmax" in text for text in facts["marked"]], facts["scrolls"]) == ([True], False)


def test_html_shows_hostile_names_as_text(hostile, tmp_path):
    facts = in_browser(run("check", hostile, "--format", "html").stdout, tmp_path)
    assert facts["title"] != "pwned"
    assert "img" not in facts["tags"]
    assert "<script>document.title='pwned'</script><img src=x>" in facts["text"]
    assert not facts["scrolls"]
