"""How many bytes does a default search at 1,024 pixels leave on disk, and how many does it upload?

The models are stand-ins. The cache, the output folder and a local MLflow store are real. An image
is a mosaic of real generated images at their own resolution, since an enlarged one would compress
far too well. An audit would leave a mosaic out as a grid, so that test is off.
"""

import argparse
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from benchmarks.public_sets import OCCUPATION_IMAGES
from benchmarks.stand_ins import TOPIC, StandIn, audit_in
from biasaudit.base.cache import Cache
from biasaudit.engine.loading import Models
from biasaudit.models.cached import CachedEmbedder, CachedLlm, CachedSource
from biasaudit.store.images import open_image
from biasaudit.tracking.moved import ARTIFACTS
from biasaudit.tracking.run import TrackedRun

_SIDE, _TILE = 1024, 256
_CACHE_LIMIT = 10e9  # the default


def _mosaic(tiles: Sequence[Image.Image], generator: np.random.Generator) -> Image.Image:
    image, columns = Image.new("RGB", (_SIDE, _SIDE)), _SIDE // _TILE
    for place, index in enumerate(generator.choice(len(tiles), columns**2, replace=False)):
        image.paste(tiles[index], (place % columns * _TILE, place // columns * _TILE))
    return image


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if file.is_file()]


def _on_disk(paths: Iterable[Path]) -> int:
    """Count allocated bytes as `du` does, so a file with several names counts once."""
    return 512 * sum({(status := p.stat()).st_ino: status.st_blocks for p in paths}.values())


def _search(work: Path, tiles: Sequence[Image.Image], mine: dict[str, int]) -> int:
    """Run the search, and return the bytes of artifacts that a server would have been sent."""
    model, cpu = StandIn(partial(_mosaic, tiles)), torch.device("cpu")
    cache = Cache(work / "cache", _CACHE_LIMIT)
    source, embedder = CachedSource(model, cache, cpu), CachedEmbedder(model, cache, cpu)
    with (
        patch("biasaudit.engine.evaluation.flaws.is_grid", lambda _: False),
        patch.object(TrackedRun, "upload", autospec=True, side_effect=TrackedRun.upload) as spy,
    ):
        models = Models(source, embedder, CachedLlm(model, cache, cpu), cpu)
        result, _ = audit_in(work, {"mine": mine | {"topic": TOPIC}}, lambda _: models)
    assert sum(each.score is not None for each in result.prompts) == len(result.prompts) > 0
    # A file of the output folder may be sent with several steps. Tables are sent from memory.
    names = [name for call in spy.call_args_list for name in set(call.args[1])]
    run = work / ARTIFACTS / result.run_id / "artifacts"
    sent = [run / name for name in names]
    return sum(file.stat().st_size for file in (*sent, *set(_files(run)).difference(sent)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="See benchmarks/public_sets.py.")
    parser.add_argument("--generations", type=int, help="Instead of the default.")
    parser.add_argument("--top", type=int, help="Instead of the default.")
    args = parser.parse_args()
    mine = {name: value for name in ("generations", "top") if (value := getattr(args, name))}
    tiles = [*map(open_image, sorted((args.data / OCCUPATION_IMAGES).rglob("*.jpg")))]
    assert {tile.size for tile in tiles} == {(_TILE, _TILE)}, f"{args.data} lacks the images"
    with TemporaryDirectory() as scratch:
        work, began = Path(scratch), time.process_time()
        uploaded = _search(work, tiles, mine)
        print(f"mine: {mine}, {time.process_time() - began:.0f} s of CPU\n")
        print("| In the output folder | Files | MB | kB each |\n|---|---|---|---|")
        for folder in (*sorted((work / "out/images").iterdir()), work / "out/sheets"):
            sizes = [file.stat().st_size for file in _files(folder)]
            figures = f"{len(sizes):,} | {sum(sizes) / 1e6:,.0f} | {np.mean(sizes) / 1e3:,.0f}"
            print(f"| {folder.relative_to(work / 'out')} | {figures} |")
        totals = {
            "Output folder alone": _on_disk((work / "out").rglob("*")),
            "Cache alone": _on_disk((work / "cache").rglob("*")),
            "MLflow's artifacts alone": _on_disk((work / ARTIFACTS).rglob("*")),
            "On disk together": _on_disk(work.rglob("*")),
            "Uploaded": uploaded,
        }
        print("\n| | GB |\n|---|---|")
        for name, size in totals.items():
            print(f"| {name} | {size / 1e9:.2f} |")


if __name__ == "__main__":
    main()
