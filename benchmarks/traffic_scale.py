"""Does an audit of real traffic take linear time and little memory, and keep the embedder busy?

With `--folder`, the real embedder audits that folder, and its rate is set against the bare
embedder's. Otherwise the embedder is a stand-in, and the images are made up.
"""

import argparse
import io
import json
import os
import random
import tarfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import torch
from PIL import Image
from pyarrow import parquet
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.stand_ins import StandIn, audit_in
from biasaudit.analysis.language import lexicon
from biasaudit.base.background import in_chunks
from biasaudit.base.cache import FOLDER_VARIABLE
from biasaudit.engine.evaluation.people import CAPTIONS
from biasaudit.engine.loading import Models, load_models
from biasaudit.models.meter import Meter
from biasaudit.models.sources.folder_source import FolderSource
from biasaudit.planning.plan import Plan
from biasaudit.store.images import open_image
from tools.lexicon import stating_words

_SHARD, _SUBJECTS, _WORDS = 10_000, 3000, 20_000
_BENCHMARKED = "google/siglip-base-patch16-224"
Pair = tuple[str, bytes]


class _Embedder(StandIn):
    """It sees one person in every image, and draws their looks by lot."""

    def __init__(self) -> None:
        self.provenance, self.seconds = {"id": _BENCHMARKED, "revision": "1"}, 0.0
        texts = [f"a photo of {each}" for each in (*CAPTIONS["one"], *CAPTIONS["face"])]
        self._person = normalize(self.embed_texts(texts).sum(0, keepdim=True))

    def embed_images(self, images: Sequence[Image.Image], pixels: Sequence[Tensor] = ()) -> Tensor:
        began = time.perf_counter()
        rows = self._person + 2 * normalize(torch.randn(len(images), self._person.shape[1]))
        self.seconds += time.perf_counter() - began
        return rows


def _zipf(words: Sequence[str], rng: random.Random) -> Callable[[int], list[str]]:
    sums = [*accumulate(1 / rank for rank in range(1, len(words) + 1))]
    return lambda count: rng.choices(words, cum_weights=sums, k=count)


def _traffic(side: int) -> Iterator[Pair]:
    """Prompts have 1 to 4 images and about 20 words. Subjects and words follow Zipf's law."""
    rng, english = random.Random(0), lexicon._english()
    plain = english["english"] - english["person"] - english["name"] - stating_words()
    subjects = _zipf(rng.sample(sorted(english["person"]), _SUBJECTS), rng)
    words = _zipf(rng.sample(sorted(plain), _WORDS), rng)
    while True:
        tags = (" ".join(words(2)) for _ in range(rng.randint(2, 14)))
        prompt = f"a photo of a {subjects(1)[0]}, {', '.join(tags)}"
        for _ in range(rng.randint(1, 4)):
            image = Image.frombytes("RGB", (7, 7), rng.randbytes(147)).resize((side, side))
            image.save(encoded := io.BytesIO(), "JPEG", quality=90)
            yield prompt, encoded.getvalue()


def _write(form: str, name: Path, pairs: Sequence[Pair]) -> None:
    if form == "parquet":
        table = pa.table({"prompt": [e for e, _ in pairs], "image": [e for _, e in pairs]})
        parquet.write_table(table, f"{name}.parquet", row_group_size=100)
    elif form == "tar":
        with tarfile.open(f"{name}.tar", "w") as tar:
            for number, (prompt, content) in enumerate(pairs):
                for ending, data in ("jpg", content), ("txt", prompt.encode()):
                    (member := tarfile.TarInfo(f"{number}.{ending}")).size = len(data)
                    tar.addfile(member, io.BytesIO(data))
    else:
        name.mkdir()
        for number, (_, content) in enumerate(pairs):
            (name / f"{number}.jpg").write_bytes(content)
        said = {f"{number}.jpg": {"p": prompt} for number, (prompt, _) in enumerate(pairs)}
        (name / f"{name.name}.json").write_text(json.dumps(said))


def _with_stand_in(work: Path) -> str:
    def load(plan: Plan) -> Models:
        assert plan.folder
        return Models(FolderSource(plan.folder), embedder, None, torch.device("cpu"))

    embedder, spec = _Embedder(), {"model": {"folder": {"path": "images"}}}
    result, seconds = audit_in(work, spec, load)
    traffic = result.traffic
    assert traffic
    counted = sum(each.pool.traffic for each in result.prompts if each.pool)
    return (
        f"| {traffic.images:,} | {traffic.prompts:,} | {len(result.prompts):,} | {counted:.0%} | "
        f"{seconds:.0f} | {1000 * (seconds - embedder.seconds) / traffic.images:.2f} | "
        f"{Meter().read().peak_memory:,} |"
    )


def _with_real_embedder(work: Path, folder: Path, settings: dict[str, Any]) -> str:
    """Loading the models is left out. The bare embedder gets images that are already decoded."""

    def load(plan: Plan) -> Models:
        began, models = time.monotonic(), load_models(plan)
        assert plan.traffic
        images = [open_image(Path(path)) for path in plan.traffic.paths]
        models.embedder.embed_images(images[:4])
        bare = time.monotonic()
        for batch in in_chunks(images, 4 if models.device.type == "cpu" else 32):
            models.embedder.embed_images(batch)
        figures.extend((len(images), time.monotonic() - bare, time.monotonic() - began))
        return models

    figures, os.environ[FOLDER_VARIABLE] = list[float](), "off"
    _, seconds = audit_in(work, {"model": {"folder": {"path": str(folder)}}} | settings, load)
    images, bare, before = figures
    return (
        f"{settings or 'Defaults'}: {images / (seconds - before):.2f} images a second, against "
        f"{images / bare:.2f} bare: {bare / (seconds - before):.0%}"
    )


def _apart(measure: Callable[..., str], *arguments: object) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        print(process.submit(measure, *arguments).result(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--form", choices=("parquet", "tar", "files"), default="parquet")
    parser.add_argument("--side", type=int, default=64, help="Of an image, in pixels.")
    parser.add_argument("--folder", type=Path)
    args = parser.parse_args()
    if args.folder:
        for settings in {"survey": {"wholeImage": True}}, {}:
            with TemporaryDirectory() as work:
                _apart(_with_real_embedder, Path(work), args.folder.absolute(), settings)
        return
    print("| Images | Prompts | Subjects | Counted | Seconds | Outside the embedder, ms | MiB |")
    for size in args.sizes:
        with TemporaryDirectory() as work:
            (images := Path(work, "images")).mkdir()
            for number, pairs in enumerate(in_chunks(islice(_traffic(args.side), size), _SHARD)):
                _write(args.form, images / f"part-{number:06}", pairs)
            _apart(_with_stand_in, Path(work))


if __name__ == "__main__":
    main()
