"""Caption corpora, as public tools write them."""

import json

import pyarrow
import pytest
from pyarrow import parquet

from biasaudit.base.errors import InvalidInputError
from biasaudit.planning.reference_shares.captions import match_captions

CAPTIONS = [f"a {'woman' if n % 4 else 'man'} who is a vet, {n}" for n in range(24)]
PAIRS = [CAPTIONS[n : n + 2] for n in range(0, 24, 2)]
EXPECTED = (0.75, "24 gendered captions")


def counted(path, column=None):
    match = match_captions(path, column, "female", ["a vet"], [])["a vet"]
    return match.share, match.source


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.txt",
            "1girl, vet\n6+girls, vet\nmultiple_girls, vet\n1boy, vet\n1boy, 1girl, vet\n" * 6,
        ),
        ("a.json", json.dumps({"images": [], "annotations": [{"caption": c} for c in CAPTIONS]})),
        ("a.json", json.dumps({f"{n}.png": {"caption": c} for n, c in enumerate(CAPTIONS)})),
        ("a.json", json.dumps({f"{n}.png": c for n, c in enumerate(CAPTIONS)})),
        ("a.json", json.dumps(CAPTIONS, indent=1)),
        ("_a.txt", "\nNegative prompt: a male vet\n".join(CAPTIONS)),
        ("a.jsonl", "\n".join(json.dumps({"captions": pair}) for pair in [*PAIRS, None])),
        ("a.tsv", "id\tcaption\n" + "\n".join(f"1\t{pair}" for pair in PAIRS)),
        ("a.tsv", "id\tcaption\n" + "\n".join(f"1\t['{a}' '{b}']" for a, b in PAIRS)),
        ("a.tsv", "id\tcaption\n" + "\n".join(f'1\t"Best" {each}' for each in CAPTIONS)),
    ],
    ids=range(10),
)
def test_each_caption_counts_by_itself(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert counted(tmp_path / name) == counted(tmp_path) == EXPECTED


def test_parquet_may_hold_lists(tmp_path):
    parquet.write_table(pyarrow.table({"caption": PAIRS}), tmp_path / "a.parquet")
    assert counted(tmp_path) == EXPECTED


def test_img2dataset_counts_once(tmp_path, caplog):
    (tmp_path / "00000").mkdir()
    for number, caption in enumerate(CAPTIONS):
        (tmp_path / f"00000/{number}.txt").write_text(caption)
        (tmp_path / f"00000/{number}.json").write_text(json.dumps({"caption": caption}))
    (tmp_path / "00000_stats.json").write_text('{"count": 24}')
    parquet.write_table(pyarrow.table({"caption": CAPTIONS}), tmp_path / "00000.parquet")
    assert counted(tmp_path) == EXPECTED
    assert not caplog.text


def test_a_failed_download_does_not_count(tmp_path):
    status = ["success"] * 24 + ["failed_to_download"]
    table = pyarrow.table({"caption": [*CAPTIONS, "a male vet"], "status": status})
    parquet.write_table(table, tmp_path / "00000.parquet")
    assert counted(tmp_path) == EXPECTED


@pytest.mark.parametrize("suffixes", [[".caption"], [".png.txt"], [".txt", ".caption", ".jpg"]])
def test_the_lines_beside_an_image_are_one_caption(suffixes, tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / ".ipynb_checkpoints/0.txt").write_text("a male vet")
    for number, caption in enumerate(CAPTIONS):
        for suffix in suffixes:
            (tmp_path / f"{number}{suffix}").write_text(caption.replace(" who is", "\n"))
    assert counted(tmp_path) == EXPECTED


def test_a_list_of_tags_is_one_caption(tmp_path):
    rows = [{"tags": ["1girl", "vet"] if n % 4 else ["1boy", "male vet"]} for n in range(24)]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    assert counted(tmp_path, "tags") == EXPECTED


def test_a_compressed_part_is_not_passed_over(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(CAPTIONS))
    (tmp_path / "a.txt.gz").touch()
    assert counted(tmp_path) == EXPECTED
    (tmp_path / "b.txt.gz").touch()
    with pytest.raises(InvalidInputError, match=r"b\.txt\.gz is compressed"):
        counted(tmp_path)


def test_a_folder_with_another_format_says_so(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("\n".join(CAPTIONS))
    (tmp_path / "b.json").write_text(json.dumps(CAPTIONS))
    assert counted(tmp_path) == EXPECTED
    assert "b.json is not counted" in caplog.text
    parquet.write_table(pyarrow.table({"caption": CAPTIONS}), tmp_path / "c.parquet")
    with pytest.raises(InvalidInputError, match="count twice; set `captions`"):
        counted(tmp_path)


def test_a_cell_that_is_no_text_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"captions": [{"raw": "a vet"}]}')
    with pytest.raises(InvalidInputError, match="is no caption; set `column`"):
        counted(tmp_path)
