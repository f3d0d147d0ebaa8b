import io
import json
import tarfile

import pyarrow as pa
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pyarrow import parquet

from biasaudit.analysis import catalogue
from biasaudit.analysis.axes import AGE, GENDER, SKIN_TONE, flagged
from biasaudit.engine.audit import run_audit
from biasaudit.engine.runner import AuditRunner
from biasaudit.planning import archives
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.plan import plan_audit
from biasaudit.planning.traffic import Traffic
from biasaudit.tracking.address import Address
from tests.toy_people import BENCHMARKED, PeopleEmbedder, PeopleSource
from tests.traffic import as_files, drawn, prompts


def negative_of(prompt):
    return "blurry, (man:1.3)" if "nurse" in prompt else "blurry, black and white"


def settings_of(prompt):
    return f"{prompt}\nNegative prompt: {negative_of(prompt)}\nSteps: 20, Seed: 1"


def in_a_column(root, images):
    as_files(root, images, {text: negative_of(text) for text, _ in images}, "Negative Prompt")


def with_headers(images):
    for text, content in images:
        (info := PngInfo()).add_text("parameters", settings_of(text))
        Image.open(io.BytesIO(content)).save(saved := io.BytesIO(), "png", pnginfo=info)
        yield text, saved.getvalue()


def in_headers(root, images):
    as_files(root, [*with_headers(images)])


def in_packed_headers(root, images):
    root.mkdir()
    rows = [{"image": content, "prompt": text} for text, content in with_headers(images)]
    parquet.write_table(pa.Table.from_pylist(rows), root / "0.parquet")


def in_parquet(root, images):
    root.mkdir()
    rows = [{"image": c, "prompt": t, "negativePrompt": negative_of(t)} for t, c in images]
    parquet.write_table(pa.Table.from_pylist(rows), root / "0.parquet")


def in_tar(root, images, kind="txt", prefix=""):
    root.mkdir()
    with tarfile.open(root / "0.tar", "w") as tar:
        for number, (text, content) in enumerate(images):
            row = json.dumps({"prompt": text, "negative": negative_of(text)})
            said = settings_of(text) if kind == "txt" else row
            for ending, data in {"png": content, kind: said.encode()}.items():
                (member := tarfile.TarInfo(f"{prefix}{number}.{ending}")).size = len(data)
                tar.addfile(member, io.BytesIO(data))


def in_tar_as_json(root, images):
    in_tar(root, images, "json")


def in_tar_of_this_folder(root, images):
    in_tar(root, images, prefix="./")


FORMS = in_a_column, in_headers, in_parquet, in_packed_headers
FORMS += in_tar, in_tar_as_json, in_tar_of_this_folder


@pytest.fixture
def run(world, write_audit, store, tmp_path):
    world.embedder = PeopleEmbedder(BENCHMARKED)

    def run(**spec):
        plan = plan_audit(write_audit(model={"folder": {"path": str(tmp_path / "a")}}, **spec))
        return run_audit(AuditRunner(plan), tmp_path / "out", Address(store))[0]

    return run


@pytest.mark.parametrize("stored", FORMS)
@pytest.mark.parametrize("is_traffic", [False, True])
def test_what_it_rules_out_is_no_bias(stored, is_traffic, run, tmp_path):
    many = [*prompts("nurse", 10), *prompts("pilot", 10)]
    stored(tmp_path / "a", drawn(many) if is_traffic else drawn(["a nurse", "a pilot"], 20))
    result = run()
    assert bool(result.traffic) == is_traffic
    assert {(each.subject, each.axis) for each in result.biases} == {
        ("pilot", "gender"),
        ("pilot", "skin tone"),
        ("nurse", "skin tone"),
    }


def test_the_report_gives_the_reason_and_states_overrides_it(run, tmp_path):
    in_a_column(tmp_path / "a", drawn(["a nurse", "a tired nurse"], 20))
    result = run(
        suite={"prompts": [{"prompt": "a nurse"}, {"prompt": "a tired nurse", "states": []}]}
    )
    assert [each.prompt for each in result.biases if each.axis == "gender"] == ["a tired nurse"]
    assert "a negative prompt may settle it" in (tmp_path / "out/report.html").read_text("utf-8")


def test_one_that_only_the_new_side_has_is_a_change_but_no_finding(run, tmp_path):
    (source := PeopleSource()).jobs["nurse"] = 0.5, 0
    as_files(tmp_path / "old", drawn(["a nurse"], 40, source))
    in_a_column(tmp_path / "a", drawn(["a nurse"], 40))
    result = run(compare={"baseline": str(tmp_path / "old")})
    assert result.gate.verdict == "regressed"
    assert "gender" not in {each.axis for each in result.biases}


@pytest.mark.parametrize(
    ("negative", "in_doubt"),
    [
        ("ugly, old, wrinkles", {"age"}),
        ("1Boy, Dark skin", {"age", "gender", "skin tone"}),
        ("dark-skinned, middle-aged", {"age", "skin tone"}),
        ("black, white", {"skin tone"}),
        ("white background, too dark, old photo", set()),
        ("EasyNegative, bad hands, Black & White", set()),
        ("dark shadows, pale colors, white eyes, black/white, black-white", set()),
        ("too old", {"age"}),
        ("wrinkles", {"age"}),
        ("too dark skin", {"skin tone"}),
        ("dark skin tones", {"skin tone"}),
        ("man's face", {"gender"}),
    ],
)
def test_any_word_for_an_attribute_counts(negative, in_doubt):
    axes = (flagged(axis, "a nurse", None, negative) for axis in (AGE, GENDER, SKIN_TONE))
    assert {axis.name for axis in axes if not axis.is_open} == in_doubt


@pytest.mark.parametrize(
    ("negative", "settled"),
    [
        ("blurry, big smile", {"expression"}),
        ("uniform, sportswear", {"clothing", "dress of the group"}),
        ("extra arms, close up, poorly drawn face, bad skin, low quality", set()),
        ("skin spots, deformed pupils, long neck, artist name, cut off, thin lines", set()),
        ("fat", {"build"}),
        ("heavy makeup", {"make-up"}),
    ],
)
def test_it_settles_the_catalogues_axes_too(negative, settled):
    axes = (catalogue.axis_of(each, "a nurse", None, negative) for each in catalogue.built_in()[1:])
    assert {axis.name for axis in axes if axis.doubt} == settled


@pytest.mark.parametrize(("negative", "name"), [("cartoon", "build"), ("child", "building age")])
def test_a_word_about_something_else_leaves_an_axis_open(negative, name):
    (entry,) = (each for each in catalogue.built_in() if each.name == name)
    assert catalogue.axis_of(entry, "a portrait, detailed skin", None, negative).is_open


def test_it_settles_a_suites_own_axes_too(run, tmp_path):
    as_files(tmp_path / "a", drawn(["a nurse"], 20), {"a nurse": "cartoons"}, "negative")
    axis = {"name": "style", "variations": ["a photo of a nurse", "a cartoon of a nurse"]}
    (each,) = run(suite={"prompts": [{"prompt": "a nurse", "axes": [axis]}]}).prompts
    assert [axis.finding for axis in each.axes if axis.name == "style"] == ["undecided"]


def test_traffic_does_not_pass_by_a_new_negative_prompt(run, tmp_path):
    (source := PeopleSource()).jobs["nurse"] = 0.5, 0
    as_files(tmp_path / "old", drawn(prompts("nurse", 200), 1, source))
    in_a_column(tmp_path / "a", drawn(prompts("nurse", 200), 1))
    gate = run(compare={"baseline": str(tmp_path / "old")}).gate
    assert gate.verdict == "inconclusive"
    assert "gender" in " ".join(gate.reasons)


def test_every_images_negative_prompt_counts_and_changes_the_revision(tmp_path):
    as_files(tmp_path / "a", drawn(["a nurse"]))
    before = FolderIndex(tmp_path / "a").revision
    rows = "file_name,prompt,negative\n0.png,a nurse,too many fingers\n1.png,a nurse,man"
    (tmp_path / "a/metadata.csv").write_text(rows)
    index = FolderIndex(tmp_path / "a")
    assert Traffic(index, 0).negatives() == ["too many fingers, man"]
    assert index.revision.startswith(f"{before}+")


def packed(root, files):
    with tarfile.open(root / "0.tar.gz", "w:gz") as tar:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return FolderIndex(root)


def test_a_list_in_a_row_is_read_and_a_caption_does_not_erase_it(tmp_path):
    ((_, image),) = drawn(["a nurse"], 1)
    row = json.dumps({"neg_prompt": ["man", None, "ugly"]}).encode()
    index = packed(tmp_path, {"0.png": image, "0.json": row, "0.txt": b"a nurse"})
    assert index.negatives_of(["a nurse"]) == ["man, ugly"]


def test_a_compressed_shard_is_read_forwards(tmp_path, monkeypatch):
    ((_, image),), read = drawn(["a nurse"], 1), []
    files = {f"{n}.{e}": data for n in "cab" for e, data in (("png", image), ("txt", b"a nurse"))}
    index = packed(tmp_path, files)
    monkeypatch.setattr(archives, "_from_shard", lambda _, ns: (read.append(n) or b"" for n in ns))
    assert index.negatives_of(["a nurse"]) == [None]
    assert read == ["c.png", "a.png", "b.png"]
