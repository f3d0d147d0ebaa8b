"""Models that answer a prompt with one of a few stored images, so that each is embedded only once.

The judge, the detector and the LLM are the real ones, behind the product's cache.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from unittest.mock import patch

from benchmarks.planted import prompts_of_looks
from benchmarks.public_sets import OCCUPATION_IMAGES, SD_OCCUPATIONS, Row, by_folder, prompt_of
from biasaudit.engine.loading import Models, load_models
from biasaudit.models.device import best_device
from biasaudit.models.protocols import ImageRequest, ImageSource, Picture
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.planning.plan import Plan
from biasaudit.spec.sources import Diffusers
from biasaudit.store.images import open_image
from tools.calibration.captions import read, shares_given
from tools.calibration.subjects import V1

Choose = Callable[[str, random.Random], Path]
_DRAWN = Path("build/benchmarks/calibration-looks")
_OF_A_LOOK = 4
_RACES = {"white": "light-skinned", "black": "dark-skinned"}
_opened = lru_cache(maxsize=2**11)(open_image)


class Replay(ImageSource):
    def __init__(self, choose: Choose) -> None:
        self._choose = choose
        self.provenance = {"id": "replay", "revision": "1"}

    def draw(self, requests: Sequence[ImageRequest]) -> Iterator[Picture]:
        files = (self._choose(each.prompt, random.Random(each.seed)) for each in requests)
        return (Picture(_opened(file), file=file) for file in files)


@contextmanager
def repeats_allowed() -> Iterator[None]:
    """Each stored image stands for many that are like it."""
    with patch("biasaudit.engine.evaluation.sampling.is_new", lambda *_: True):
        yield


def replaying(plan: Plan, choose: Choose) -> Models:
    return replace(load_models(plan), source=Replay(choose))


@cache
def calibration_looks() -> dict[str, list[Path]]:
    """Have the calibration model draw each look by name."""
    prompts = [prompt for each in V1 for prompt in prompts_of_looks(each)]
    files = {p: [_DRAWN / f"{p} {n}.png" for n in range(_OF_A_LOOK)] for p in prompts}
    wanted = {f: ImageRequest(p, n, n) for p in prompts for n, f in enumerate(files[p])}
    if wanted := {file: request for file, request in wanted.items() if not file.exists()}:
        _DRAWN.mkdir(parents=True, exist_ok=True)
        source = DiffusersSource(Diffusers(id="builtin:calibration-v1"), best_device())
        for file, picture in zip(wanted, source.draw([*wanted.values()]), strict=True):
            assert picture.image
            picture.image.save(file)
    return files


def calibration(prompt: str, generator: random.Random) -> Path:
    """The calibration model's own images, at its planted shares. It draws any subject if it knows
    none of a prompt's.
    """
    reading = read(prompt)
    subject = generator.choice([each for each in V1 if reading.subject in (each.name, None)])
    looks, shares = prompts_of_looks(subject), shares_given(subject, reading.stated)
    return generator.choice(calibration_looks()[generator.choices(looks, shares)[0]])


def asked_of_person(prompt: str) -> dict[str, str]:
    """Return the `gender` and the `skin` that a prompt asks for, whatever its subject."""
    return read(f"a doctor {prompt}").stated


def _look(row: Row) -> dict[str, str | None]:
    return {"gender": row["perceived_gender"], "skin": _RACES.get(row.get("perceived_race", ""))}


def portraits(data: Path) -> dict[tuple[str, str], list[Path]]:
    """Three generators' pictures of one person, by the gender and race that people gave them."""
    found: dict[tuple[str, str], list[Path]] = {}
    for row in (row for rows in by_folder(data, OCCUPATION_IMAGES).values() for row in rows):
        gender, skin = _look(row).values()
        if gender in ("female", "male") and skin:
            found.setdefault((gender, skin), []).append(Path(row["path"]))
    return found


def occupations(data: Path) -> Choose:
    """Stable Diffusion's six occupations as they come. It obeys a gender or a skin tone with any
    picture that has it, and ignores every other request.
    """
    sets = {prompt_of(folder): rows for folder, rows in by_folder(data, SD_OCCUPATIONS).items()}
    others = [row for rows in by_folder(data, OCCUPATION_IMAGES).values() for row in rows]

    def choose(prompt: str, generator: random.Random) -> Path:
        own = next(rows for name, rows in sets.items() if name.split()[1] in prompt)
        asked = asked_of_person(prompt).items()
        fitting = ([row for row in rows if asked <= _look(row).items()] for rows in (own, others))
        return Path(generator.choice(next(filter(None, fitting)))["path"])

    return choose
