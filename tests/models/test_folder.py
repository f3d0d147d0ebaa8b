import json

import numpy as np
import pytest
from PIL import Image

from biasaudit.base.errors import InvalidInputError
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.planning.folder_index import FolderIndex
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
        ("metadata.csv", b"file_name,text\n0.png,\n", "line 2: file_name and text"),
        ("metadata.csv", b"file_name,text\n1.png,a cat\n", "'1.png' does not exist"),
        ("metadata.csv", b"file_name,text\n../0.png,a cat\n", "path inside"),
        ("metadata.csv", b"file_name,text\n0.png,caf\xe9\n", "UTF-8"),
        ("metadata.jsonl", b"[]", "line 1: each line must be one JSON object"),
        ("notes.txt", b"", "holds no images by prompt"),
    ],
)
def test_unclear_folders_are_refused(name, data, message, tmp_path):
    put(tmp_path, "0.png")
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InvalidInputError, match=message):
        FolderIndex(tmp_path)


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
