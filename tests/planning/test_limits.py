"""Input past a stated limit is refused, and a stored run gets no rights."""

import json
import resource
import struct
import subprocess
import zlib

import pytest
from PIL import Image

from biasaudit.models.sources.folder_source import read_picture
from tests.doubles import suite_of
from tests.processes import BIASAUDIT

HEADER = "apiVersion: biasaudit.dev/v1alpha1\nkind: BiasAudit\nspec:\n"
MODEL = HEADER + "  model: {diffusers: {id: a/b}}\n"
CAP = 512 * 2**20
KEYED = {"url": "http://127.0.0.1:1", "model": "m", "apiKeyEnv": "A_API_KEY"}


def doubling(form):
    lines = (f"a{n}: &a{n} {form.replace('X', f'*a{n - 1}')}" for n in range(1, 40))
    return "\n".join(["a0: &a0 {k: v}", *lines])


CASES = {
    "nesting": ("[" * 999 + "]" * 999, "32 levels"),
    "aliases": (doubling("[X, X]"), "aliases"),
    "merges": (doubling("{<<: [X, X]}"), "aliases"),
    "long aliases": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 20}]", "aliases"),
    "a loop": ("&a [*a]", "aliases"),
    "values": ("- 1\n" * 1_000_001, "1,000,000 values"),
    "bytes": ("#" * (16 * 2**20 + 1), "over 16 MB"),
    "prompts": (MODEL + "  suite: {file: many.txt}", "100,000 prompts"),
    "a line": (HEADER + "  model: {folder: {path: .}}", "a line of over 16 MB"),
    "pixels": (HEADER + "  model: {diffusers: {id: a/b, options: {width: 9000}}}", "36 megapixels"),
    "a template": (MODEL + "  llm: {templates: {prompts: many.txt}}", "over 1 MB"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_too_much_is_refused_under_a_cap_on_memory(case, tmp_path):
    text, message = CASES[case]
    (tmp_path / "audit.yaml").write_text(text)
    (tmp_path / "many.txt").write_text("a cat\n" * 200_000)
    (tmp_path / "metadata.csv").write_text("x" * 17 * 2**20 * (case == "a line"))
    ran = subprocess.run(
        [*BIASAUDIT, "validate", tmp_path / "audit.yaml"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 2, ran.stderr[-2000:]
    assert message in ran.stderr


def test_a_huge_image_is_left_out_before_it_is_decoded(tmp_path, caplog):
    Image.new("1", (1, 1)).save(file := tmp_path / "a.png")
    data = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", 7000, 7000) + data[24:29]
    file.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert read_picture(file, "a.png").fault == "unreadable"
    assert "7000 x 7000 is over 36 megapixels" in caplog.text


def test_postscript_under_an_images_name_is_not_run(tmp_path, caplog):
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png", "EPS")
    assert read_picture(tmp_path / "a.png", "a.png").fault == "unreadable"
    assert "cannot identify" in caplog.text


@pytest.mark.parametrize(
    ("verb", "fields"),
    [
        ("rescore", {"embedder": {"transformers": {"id": "a/b"}, "allowPickle": True}}),
        ("mitigate", {"model": {"diffusers": {"id": "a/b", "allowPickle": True}}}),
        ("mitigate", {"llm": {"transformers": {"trustRemoteCode": True}}}),
        ("mitigate", {"llm": {"endpoint": KEYED}}),
    ],
)
def test_a_stored_run_can_neither_run_code_nor_send_a_key(run_toy, command, tmp_path, verb, fields):
    run_toy(suite=suite_of("thing4"))
    manifest = json.loads((file := tmp_path / "out/manifest.json").read_text())
    manifest["audit"]["spec"] |= fields
    file.write_text(json.dumps(manifest))
    assert "a stored run is not granted" in command(verb, "out", code=2)
