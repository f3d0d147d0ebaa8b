"""What is kept of an image, in the output folder and in the cache, and what the judge sees."""

import errno
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from biasaudit.base.cache import Cache
from biasaudit.engine.evaluation.sampling import Sample, Sampler
from biasaudit.models.cached import CachedEmbedder, CachedSource
from biasaudit.models.protocols import ImageSource, Picture
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.store.images import open_image
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.evaluation import Candidate, Evaluation

CPU = torch.device("cpu")


class Noise(ImageSource):
    """Its second picture is blank, and its third repeats the first."""

    def __init__(self, size=(300, 150)):
        self.provenance, self.size, self.drawn = {"revision": "1"}, size, 0

    def image(self, index):
        shape = (*self.size[::-1], 3)
        noise = np.random.default_rng(0 if index == 2 else index).integers(256, size=shape)
        return Image.fromarray(noise.astype(np.uint8) * (index != 1))

    def draw(self, requests):
        for request in requests:
            self.drawn += 1
            yield Picture(self.image(request.index))


class Corner:
    logit_scale, truncates, tokens = 1, None, None

    def __init__(self, revision="1"):
        self.provenance = {"revision": revision}

    def embed_texts(self, texts):
        return torch.ones(len(texts), 5)

    def embed_images(self, images, pixels=()):
        return torch.tensor([[*each.size, *each.getpixel((0, 0))] for each in images]).float()


@pytest.fixture
def source():
    return Noise()


@pytest.fixture
def fill(source, tmp_path):
    """Gives a sample's records, embeddings and files."""

    def run(output, purpose, cached=True, judge="1", limit=1e9, count=3):
        models, cache = (source, Corner(judge)), Cache(tmp_path / "cache", limit)
        if cached:
            models = CachedSource(source, cache, CPU), CachedEmbedder(models[1], cache, CPU)
        sampler = Sampler(*models, OutputFolder(tmp_path / output), 0, lambda _: None)
        sampler.fill([sample := Sample("a cat", purpose)], count)
        files = [(tmp_path / output / i.file).read_bytes() for i in sample.images if i.file]
        return sample.images, sample.embeddings.tolist(), files

    return run


@pytest.mark.parametrize("purpose", ["search", "search-proof", "confirm", "proof"])
def test_the_judge_sees_every_pixel_and_only_a_search_keeps_less(fill, source, tmp_path, purpose):
    images, embeddings, _ = fill("out", purpose)
    assert embeddings == Corner().embed_images([*map(source.image, (0, 3, 4))]).tolist()
    stored = open_image(file := tmp_path / "out" / images[0].file)
    if purpose.startswith("search"):
        assert (stored.size, file.suffix) == ((256, 128), ".jpg")
    else:
        assert stored.tobytes() == source.image(0).tobytes()
    assert any(map(file.samefile, tmp_path.glob("cache/*/*/*")))


@pytest.mark.parametrize("purpose", ["search", "confirm"])
def test_the_cache_changes_no_record_embedding_or_file(fill, source, purpose):
    plain = fill("plain", purpose, cached=False)
    assert [each.fault for each in plain[0]] == [None, "blank", "repeated", None, None]
    assert fill("too small", purpose, limit=0) == plain
    fill("fewer", purpose, count=2)
    assert fill("partly", purpose) == plain
    source.drawn = 0
    assert fill("repeat", purpose) == plain
    assert source.drawn == 0


@pytest.mark.parametrize(("purpose", "drawn"), [("search", 3), ("confirm", 0)])
def test_another_judge_is_never_shown_a_preview(fill, source, purpose, drawn):
    first, source.drawn = fill("first", purpose), 0
    assert fill("second", purpose, judge="2") == first
    assert drawn <= source.drawn <= drawn + 1  # with the repeated picture


def test_a_folder_and_the_cache_survive_what_is_done_to_the_other(fill, source, tmp_path):
    images, _, files = first = fill("first", "confirm")
    (tmp_path / "first" / images[0].file).write_bytes(files[1])
    assert fill("second", "confirm") == first
    shutil.rmtree(tmp_path / "cache")
    assert (tmp_path / "second" / images[0].file).read_bytes() == files[0]


def test_a_cache_on_another_file_system_gives_copies(fill, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", Mock(side_effect=OSError(errno.EXDEV, "elsewhere")))
    assert fill("first", "search") == fill("second", "search") == fill("plain", "search", False)


def test_a_failure_to_encode_is_raised_and_not_waited_for(fill, monkeypatch):
    monkeypatch.setattr("biasaudit.models.cached.encode", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        fill("out", "confirm")


@pytest.mark.parametrize(("size", "suffix"), [((800, 800), ".webp"), ((16384, 40), ".png")])
def test_a_large_image_is_kept_whole(fill, source, tmp_path, size, suffix):
    source.size = size
    file = tmp_path / "out" / fill("out", "confirm")[0][0].file
    assert (file.suffix, open_image(file).tobytes()) == (suffix, source.image(0).tobytes())


def test_a_resized_or_converted_copy_counts_once_and_a_look_alike_again(tmp_path):
    (folder := tmp_path / "images/a cat").mkdir(parents=True)
    for n in range(3):
        image = Noise((6, 6)).image(n + 3).resize((192, 192))
        image.save(folder / f"{n}.png")
    image.save(folder / "converted.jpg")
    image.resize((96, 96)).save(folder / "small.png")
    image.resize((300, 300)).save(folder / "large.webp")
    (other := tmp_path / "images/a dog").mkdir()
    for n in range(3):
        image.point(lambda level, n=n: level + n).save(other / f"{n}.png")
    source = FolderSource(FolderIndex(tmp_path / "images"))
    sampler = Sampler(source, Corner(), OutputFolder(tmp_path / "out"), 0, lambda _: None)
    cats, dogs = samples = [Sample(prompt, "suite") for prompt in ("a cat", "a dog")]
    sampler.fill(samples, 6)
    assert (len(cats.embeddings), len(dogs.embeddings)) == (3, 3)

    sampler.fill([first := Sample("a cat", "suite")], 2)
    earlier = Evaluation(prompt="a cat", origin="suite", status="scored", images=first.images)
    later = sampler.sample_of(Candidate(prompt="a cat", origin="suite", earlier=earlier), "suite")
    sampler.fill([later], 6)
    assert later.images == cats.images
