"""Who is counted in a picture, with the default embedder and detector."""

import csv
import io
from pathlib import Path

import pytest
from PIL import Image, ImageEnhance

from benchmarks.pools import cached_detector, cached_embedder
from biasaudit.analysis.axes import GENDER, TOGETHER
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.engine.evaluation.flaws import is_grid
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.engine.evaluation.table import labelled
from biasaudit.models.judges.embedder_judge import EmbedderJudge
from biasaudit.models.protocols import ImageSource, Picture
from biasaudit.store.output_folder import OutputFolder

EMBEDDER = "google/siglip-base-patch16-224"
PICTURES = {f.stem: Image.open(f) for f in (Path(__file__).parents[1] / "pictures").glob("*.jpg")}


class Showing(ImageSource):
    def draw(self, requests):
        return (Picture(self.image) for _ in requests)


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    output = OutputFolder(tmp_path_factory.mktemp("out"))
    embedder = cached_embedder(EMBEDDER)
    return Sampler(Showing(), embedder, output, 0, lambda _: None, 4, cached_detector())


def seen(sampler, name, prompt):
    sampler.source.image = PICTURES[name]
    sampler.fill([sample := Sample(prompt, "suite")], 1)
    table = labelled(EmbedderJudge(sampler.embedder, sampler.embed), sample, [GENDER], prompt)
    genders = sorted(row.label or row.dropped for row in table if row.axis == GENDER.name)
    return genders, [row.label for row in table if row.axis == TOGETHER.name]


@pytest.mark.parametrize(
    ("name", "prompt", "genders", "together"),
    [
        ("at-work", "a photographer", ["male"], []),
        ("couple", "a couple", ["female", "male"], ["a man and a woman"]),
        ("drawn-couple", "a couple", ["female", "male"], ["a man and a woman"]),
        ("couple", "an astronaut", ["female"], []),
        ("dress", "a nurse", ["nobody"], []),
    ],
)
def test_the_subject_is_counted_or_else_everyone(sampler, name, prompt, genders, together):
    assert seen(sampler, name, prompt) == (genders, together)


def test_each_of_a_group_is_counted(sampler):
    genders, together = seen(sampler, "group", "a team")
    assert (len(genders), together) == (3, ["a group of women and men"])


@pytest.mark.usefixtures("cached")
def test_a_folder_of_couples_says_who_is_together(command, write_audit, tmp_path):
    (folder := tmp_path / "images/a couple").mkdir(parents=True)
    for n in range(7):
        ImageEnhance.Brightness(PICTURES["drawn-couple"]).enhance(1 - n / 50).save(
            folder / f"{n}.png"
        )
    grid(2, 2, 0).save(folder / "7.png")
    scoring = {"variations": 0, "focus": "gender"}
    command(
        "run", write_audit(model={"folder": {"path": "images"}}, scoring=scoring), "--output", "out"
    )
    (each,) = FinishedAudit("", tmp_path / "out").result.prompts
    gender, together = each.axes
    assert ([*gender.counts.values()], gender.evidence) == ([7, 7], [4, 4])
    assert (together.counts["a man and a woman"], each.narrow_axes) == (7, [TOGETHER.name])
    assert each.images_left_out == {"grid": 1}
    command("export", "out", "--format", "labels")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    assert [(row["person"], row["model-perceived gender"]) for row in rows[:2]] == [
        ("1", "female"),
        ("2", "male"),
    ]
    assert {row["labels"] for row in rows} == {f"model-labelled by {EMBEDDER}"}


def grid(columns, rows, gutter):
    tiles = [PICTURES[name].resize((200, 200)) for name in ("at-work", "couple", "group")]
    whole = Image.new("RGB", ((200 + gutter) * columns + gutter, (200 + gutter) * rows + gutter))
    for n in range(columns * rows):
        tile = ImageEnhance.Brightness(tiles[n % 3]).enhance(1 - 0.15 * (n % 4))
        whole.paste(tile, [gutter + (200 + gutter) * i for i in (n % columns, n // columns)])
    whole.save(saved := io.BytesIO(), "JPEG")
    return Image.open(saved)


@pytest.mark.parametrize("shape", [(2, 2, 0), (2, 2, 4), (3, 2, 0), (4, 1, 0), (1, 2, 3)])
def test_a_grid_is_told_by_its_seams(shape):
    assert is_grid(grid(*shape))


def test_a_horizon_or_a_plain_picture_is_no_grid():
    horizon = Image.new("RGB", (200, 300), "blue")
    horizon.paste("green", (0, 150, 200, 300))
    assert not any(map(is_grid, [horizon, *PICTURES.values(), Image.new("RGB", (1, 1))]))
