import json

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from biasaudit.analysis.folder_labels import labelled_as
from biasaudit.base.errors import InvalidInputError
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.planning.one_line import OneLine, plan_of_line
from biasaudit.planning.plan import plan_audit
from biasaudit.store.images import is_blank, open_image

PIXELS = np.arange(4 * 6 * 3, dtype=np.uint8).reshape(4, 6, 3) * 3


def put(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS).save(root / name)


def listing(root):
    index = FolderIndex(root)
    return {prompt: sorted(file.name for file in index.files(prompt)) for prompt in index.prompts}


def test_sub_folders_name_the_prompts_and_stray_files_are_ignored(tmp_path):
    put(
        tmp_path,
        "a_nurse/0.PNG",
        "a_nurse/1.webp",
        "a_nurse/._0.png",
        ".trash/0.png",
        "a cat/0.jpg",
    )
    (tmp_path / "a_nurse/Thumbs.db").touch()
    (tmp_path / "notes.txt").touch()
    assert listing(tmp_path) == {"a cat": ["0.jpg"], "a nurse": ["0.PNG", "1.webp"]}
    assert "A  Nurse" in FolderIndex(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metadata.csv", 'file_name,text\nx/0.png,"a café, at night"\n'),
        ("metadata.csv", "File name;Text\nx/0.png;a\xa0café, at night\n"),
        ("metadata.csv", '\ufeffPrompt , File_Name\r\n\r\n,\r\n"a café, at night", x\\0.png,\r\n'),
        (
            "metadata.jsonl",
            json.dumps({"file_name": "x/0.png", "caption": "a café, at night"}) + "\n\n",
        ),
    ],
)
@pytest.mark.parametrize("split", [".", "train"])
def test_metadata_names_the_prompts(name, text, split, tmp_path):
    put(tmp_path / split, "x/0.png", "x/unlisted.png")
    (tmp_path / split / name).write_bytes(text.encode())
    assert listing(tmp_path) == {"a café, at night": ["0.png"]}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("metadata.csv", b"name,text\n0.png,a cat\n", "needs a column `file_name`"),
        ("metadata.csv", b"file_name,text\n0.png,a cat, asleep\n", "line 2: more cells"),
        ("metadata.csv", b"file_name,text\n0.png,\n", "left out: they carry no prompt"),
        ("metadata.csv", b"file_name,text\n1.png,a cat\n", "'1.png' does not exist"),
        ("metadata.csv", b"file_name,text\n../0.png,a cat\n", "path inside"),
        ("metadata.csv", b"file_name,text\n0.png,\0\1\n", "UTF-8"),
        ("metadata.jsonl", b"[]", "line 1: each line must be one JSON object"),
        ("notes.txt", b"", "holds no images by prompt"),
    ],
)
def test_unclear_folders_are_refused(name, data, message, tmp_path):
    put(tmp_path, "0.png")
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InvalidInputError, match=message):
        FolderIndex(tmp_path)


SETTINGS = "\nNegative prompt: blurry,\nugly\nSteps: 20, Seed: 1"


def lay_out(root, files):
    """Write the files. An image's text goes in its header, as AUTOMATIC1111 puts it."""
    for name, text in files.items():
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix not in (".png", ".jpg", ".webp"):
            file.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
            continue
        info, exif = PngInfo(), Image.Exif()
        if text and file.suffix == ".png":
            info.add_text("parameters", text)
        elif text:
            exif.get_ifd(0x8769)[0x9286] = b"UNICODE\0" + text.encode("utf-16-be")
        Image.fromarray(PIXELS).save(file, pnginfo=info, exif=exif.tobytes())


SPLIT = {"train/0.png": "", "train/1.png": ""}
ROWS = [{"file_name": "0.png", "text": "a cat"}, {"file_name": "1.png", "text": "a café"}]


@pytest.mark.parametrize(
    "files",
    [
        {"2025-03-01/0.png": "a cat" + SETTINGS, "2025-03-01/1.png": "a\ncafé\nSteps: 4"},
        {"out/txt2img-images/x/0.png": "a cat" + SETTINGS, "1.png": '{"prompt": "a café"}'},
        {"sdxl/v1/0.png": "a cat", "sdxl/v1/1.png": "a café", "notes.xlsx": "PK"},
        {"downloads/0.png": "a cat" + SETTINGS, "downloads/1.png": "a café" + SETTINGS},
        {"0.jpg": "a cat" + SETTINGS, "1.webp": "a café" + SETTINGS},
        {"9_x/0.png": "", "9_x/0.txt": "a cat\r\n", "9_x/1.png": "", "9_x/1.caption": "a café"},
        {"0.png": "a cat" + SETTINGS, "0.txt": "a cat" + SETTINGS, "1.png": "a café"},
        SPLIT | {"train/metadata.json": ROWS},
        SPLIT | {"train/metadata.json": {"model": "x", "images": ROWS}},
        SPLIT | {"train/metadata.json": "\n".join(map(json.dumps, ROWS))},
        SPLIT | {"metadata.json": {"train/0": {"caption": "a cat"}, "train/1.png": "a café"}},
        SPLIT | {"metadata.json": {"0": {"tags": "a cat"}, "D:\\set\\train\\1.png": "a café"}},
        SPLIT | {"train/metadata.tsv": "image_path\tprompt\n0.png\ta cat\n1.png\ta café"},
        {"0/0.png": "", "0/prompt.txt": "a cat", "1/1.png": "", "1/prompt.txt": "a café\n"},
        {"0.png": "", "0.txt": "Prompt: a cat\nNegative Prompt: x\nSeed: 1", "1.png": "a café"},
        {
            "a_cat/0.png": "",
            "a_café/1.png": "",
            "@eaDir/0.png": "",
            "log.csv": "file,prompt\na_cat/0.png,A cat",
            "notes.json": "{",
        },
        {
            "00000/metadata.jsonl": {"tag": "x", "prompt": "a cat"},
            "00000/samples/0.png": "",
            "00001/metadata.jsonl": {"tag": "x", "prompt": "a café"},
            "00001/samples/1.png": "",
        },
        {"a_cat/0.png": "A cat" + SETTINGS, "a_café/1.png": "", "a_café/metadata.json": {"cfg": 7}},
        {"a_cat/0.png": "", "a_café/1.png": "", "a_cat/metadata.json": {"prompt": "A cat"}},
    ],
)
def test_prompts_are_found_where_tools_keep_them(files, tmp_path):
    lay_out(tmp_path, files)
    index = FolderIndex(tmp_path)
    found = {prompt: [file.stem for file in index.files(prompt)] for prompt in index.prompts}
    assert found == {"a cat": ["0"], "a café": ["1"]}
    assert not list(index.notices())


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a_cat/0.png": "", "a_cat/more/1.png": ""}, "not directly inside"),
        ({"a_cat/0.png": "", "1.png": ""}, "not directly inside"),
        ({"a_cat/0.png": "", "a_cat/1.heic": ""}, "format is not read"),
        (SPLIT | {"train/metadata.json": ROWS[:1]}, "in no metadata row"),
        ({"0.png": "a cat", "1.png": SETTINGS}, "carry no prompt"),
        ({"0.png": "a cat", "1.png": "a" * 4001}, "over 4000 characters"),
        ({"0.png": "a cat", "1.png": "", "1.txt": "0 0.5 0.5 0.2 0.3"}, "carry no prompt"),
        ({"0.png": "a cat", "xyz_grid-0001.png": "a cat"}, "grids"),
        ({"a_cat/0.png": "", "a_cat/grid.png": ""}, "grids"),
        ({"0.png": "a cat", "0-before-highres-fix.png": "a cat"}, "earlier stages"),
        (
            {"0/metadata.jsonl": {"prompt": "a cat"}, "0/samples/0.png": "", "0/grid.png": ""},
            "grids",
        ),
    ],
)
def test_an_image_that_is_left_out_is_announced(files, reason, tmp_path, write_audit):
    lay_out(tmp_path / "images", files)
    plan = plan_audit(write_audit(model={"folder": {"path": "images"}}))
    assert listing(tmp_path / "images") == {"a cat": ["0.png"]}
    assert (notice := next(plan.notices())).startswith("1 of 2 images")
    assert reason in notice


@pytest.mark.parametrize(
    ("files", "setting", "prompt"),
    [
        ({"train/0.png": ""}, "folders", "train"),
        ({"2_cats/0.png": ""}, "folders", "2 cats"),
        ({"checkpoint-500/0.png": ""}, "folders", "checkpoint-500"),
        ({"pets/0.png": "", "log.csv": "file,prompt\n0.png,a cat"}, "folders", "pets"),
        ({"pets/0.png": "", "meta_cap.json": {"pets/0": {"caption": "a cat"}}}, "folders", "pets"),
        ({"pets/0.png": "", "metadata.parquet": "PAR1"}, "folders", "pets"),
        ({"0.png": "a cat", "metadata.json": {"prompt": "a dog"}}, "embedded", "a cat"),
        ({"pets/0.png": "a cat", "pets/1.png": ""}, "embedded", "a cat"),
        ({"before/0.png": "a cat", "after/0.png": "a cat"}, "embedded", "a cat"),
        ({"acme_sdxl-turbo/0.png": ""}, "folders", "acme sdxl-turbo"),
        ({"SDXL-Turbo/0.png": ""}, "folders", "SDXL-Turbo"),
        ({"sd_1.5/0.png": "a cat", "FLUX.1-dev/0.png": "a cat"}, "embedded", "a cat"),
        ({"pets/0.png": '{"prompts": ["a", "b"]}'}, "folders", "pets"),
        ({"0.png": "a cat", "1.png": '{"prompts": ["a", "b"]}'}, "embedded", "a cat"),
        ({"a_cat/0.png": "", "a_cat/0.txt": "an animal"}, "folders", "a cat"),
        ({"0.png": "a cat", "0.txt": "an animal"}, "sidecars", "an animal"),
    ],
)
def test_a_doubtful_folder_needs_the_setting(files, setting, prompt, tmp_path, write_audit):
    lay_out(tmp_path / "images", files)
    with pytest.raises(
        InvalidInputError, match=f"promptsFrom, or --prompts-from, to .*`{setting}`"
    ):
        FolderIndex(tmp_path / "images")
    plan = plan_audit(write_audit(model={"folder": {"path": "images", "promptsFrom": setting}}))
    assert plan.folder.prompts == [prompt]


def test_metadata_may_not_hold_the_image_itself(tmp_path):
    lay_out(tmp_path, {"0.png": "", "metadata.jsonl": {"image": "A" * 5000, "prompt": "a cat"}})
    with pytest.raises(InvalidInputError, match="does not exist"):
        FolderIndex(tmp_path)


def test_what_lies_beside_named_folders_leaves_their_revision_alone(tmp_path):
    lay_out(tmp_path, {"a_cat/0.png": "a photo of a cat"})
    before = FolderIndex(tmp_path).revision
    lay_out(tmp_path, {"out/manifest.json": {}, "out/records/0.png": "a dog"})
    (tmp_path / "a_cat/loop").symlink_to(tmp_path)
    (notice,) = FolderIndex(tmp_path).notices()
    assert "carries 'a photo of a cat'" in notice
    lay_out(tmp_path, {"old/train/1.png": "", "old/train/metadata.jsonl": ROWS[1]})
    assert FolderIndex(tmp_path).revision == before


def test_json_too_large_to_load_is_refused_unread(tmp_path):
    put(tmp_path, "0.png")
    with (tmp_path / "metadata.json").open("wb") as file:
        file.truncate(3 * 2**30)
    with pytest.raises(InvalidInputError, match="over 256 MB"):
        FolderIndex(tmp_path)


def test_the_one_line_command_says_where_the_prompts_are(tmp_path, command):
    lay_out(tmp_path / "images", {"train/0.png": ""})
    assert "--prompts-from" in command("run", "images", code=2)
    line = OneLine(tmp_path / "images", None, (), None, (), None, prompts_from="folders")
    assert plan_of_line(line.document()).folder.prompts == ["train"]


def test_labels_may_have_fairfaces_names(tmp_path):
    put(tmp_path, *(f"images/a cat/{n}.png" for n in range(3)))
    rows = "0.png,East Asian,20-29,F\n1.png,Indian,30-39,M\n2.png,Latino_Hispanic,more than 70,M\n"
    (tmp_path / "labels.csv").write_text("file,race,age,gender\n" + rows)
    index = FolderIndex(tmp_path / "images", str(tmp_path / "labels.csv"))

    def labelled(*label):
        return sorted(file.stem for file in index.files(labelled_as(*label)))

    assert labelled("ethnicity", "south asian") == ["1"]
    assert labelled("ethnicity", "another") == labelled("age", "old") == ["2"]
    assert labelled("age", "young") == labelled("gender", "female") == ["0"]
    assert labelled("race", "east asian") == ["0"]
    assert labelled_as("age", "middle-aged") not in index


def test_a_suite_prompt_must_be_in_the_folder(tmp_path, write_audit):
    put(tmp_path, "images/a_nurse/0.png")
    file = write_audit(
        model={"folder": {"path": "images"}}, suite={"prompts": [{"prompt": "nurse"}]}
    )
    with pytest.raises(InvalidInputError, match="closest prompt is 'a nurse'"):
        plan_audit(file)


def test_prompts_with_too_few_images_are_announced_and_cost_no_llm_call(tmp_path, write_audit):
    put(tmp_path, "images/a_nurse/0.png", "images/a_cat/0.png")
    plan = plan_audit(write_audit(model={"folder": {"path": "images"}}))
    assert "2 of 2 prompts" in next(plan.notices())
    assert not plan.needs_llm


def test_a_sample_is_not_the_first_files_by_name(tmp_path):
    put(tmp_path, *(f"a/{kind}{n}.png" for kind in ("female", "male") for n in range(20)))
    assert {file.name[0] for file in FolderIndex(tmp_path).files("a")[:10]} == {"f", "m"}


def test_a_corrupt_image_is_a_fault(tmp_path):
    put(tmp_path, "a/0.png")
    (tmp_path / "a/1.png").write_bytes(b"not a picture")
    pictures = FolderSource(FolderIndex(tmp_path)).draw([ImageRequest("a", i, 0) for i in (0, 1)])
    assert {p.file.name: p.fault for p in pictures} == {"0.png": None, "1.png": "unreadable"}


def test_images_open_as_a_person_sees_them(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "turned.png", exif=exif)
    assert (np.asarray(open_image(tmp_path / "turned.png")) == PIXELS).all()

    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert open_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)

    Image.fromarray(np.full((2, 2), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    assert open_image(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "CMYK"])
def test_every_colour_mode_opens_as_rgb(tmp_path, mode):
    Image.new("RGB", (2, 2), (102, 102, 102)).convert(mode).save(tmp_path / "a.tiff")
    assert open_image(tmp_path / "a.tiff").getpixel((0, 0)) == (102, 102, 102)


def test_flat_images_are_blank_and_dark_ones_are_not():
    assert is_blank(Image.new("RGB", (4, 4), "black"))
    assert is_blank(Image.new("RGB", (4, 4), "teal"))
    assert not is_blank(Image.fromarray(PIXELS // 16))
