"""Every system repairs the corpus to the bytes that this one does."""

import subprocess

import onnx
import pytest

from helpers import PROGRAM, ROOT

PORTS = ROOT / "build-ports"
COMMANDS = {
    "windows": ["wine", PORTS / "windows" / "fix_all.exe"],
    "arm": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", PORTS / "arm" / "fix_all"],
}
OTHER_WAYS = ["tensorrt:8.6 0 0 -", "ort 11 0 -", "ort 0 1 -", "ort:1.16 23 0 -", "opencv 0 0 -"]


def jobs(corpus):
    """Each model as it comes, and in one other way; the architectures in every way."""
    for index, model in enumerate(sorted(corpus.glob("*/model.onnx"))):
        name = model.parent.name
        ways = OTHER_WAYS if name.startswith("arch-") else [OTHER_WAYS[index % len(OTHER_WAYS)]]
        if name.startswith("frozen-"):
            ways = [*ways, f"ort 0 0 {onnx.load(model).graph.input[0].name}"]
        for way in ("ort:1.24 0 0 -", *ways):
            yield name, way


def repairs(command, corpus, folder):
    folder.mkdir()
    (folder / "cases").symlink_to(corpus)
    listed = list(jobs(corpus))
    lines = [f"cases/{name}/model.onnx {i}.onnx {way}\n" for i, (name, way) in enumerate(listed)]
    verdicts = subprocess.check_output(command, input="".join(lines), text=True, cwd=folder)
    written = [folder / f"{i}.onnx" for i in range(len(listed))]
    return {
        job: (verdict, path.exists() and path.read_bytes())
        for job, verdict, path in zip(listed, verdicts.splitlines(), written, strict=True)
    }


@pytest.mark.parametrize("system", COMMANDS)
def test_the_corpus(corpus, tmp_path, system):
    sources = [ROOT / "tests" / "ports" / "fix_all.c", PROGRAM.with_name("libonnxmend.so")]
    flags = [f"-I{ROOT / 'include'}", f"-Wl,-rpath,{PROGRAM.parent}"]
    subprocess.run(["cc", *flags, *sources, "-o", tmp_path / "fix_all"], check=True)
    ours = repairs([tmp_path / "fix_all"], corpus, tmp_path / "ours")
    theirs = repairs(COMMANDS[system], corpus, tmp_path / "theirs")
    assert sum(bool(content) for _, content in ours.values()) > 2000
    differing = [" ".join(job) for job in ours if theirs[job] != ours[job]]
    assert not differing, "\n".join(differing)


def test_the_files_for_macos_are_for_its_arm_processors():
    for name, kind in (("onnxmend", 2), ("libonnxmend.dylib", 6)):
        header = (PORTS / "macos" / name).read_bytes()[:16]
        assert (header[:8].hex(), header[12]) == ("cffaedfe0c000001", kind)
