"""The page of several models: how often it tells equal ones apart, and its size at its limits."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from benchmarks.audits import arguments, audit
from benchmarks.public_sets import OCCUPATION_IMAGES
from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.counting import with_choices, with_counts
from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.analysis.side_by_side.lineup import Lineup
from biasaudit.analysis.side_by_side.places import rankings
from biasaudit.analysis.side_by_side.rows import rows_of
from biasaudit.reporting.models_page import MOST_MODELS, models_page
from biasaudit.store.records.evaluation import Evaluation

GENERATORS = ("sdxl_turbo", "dall_e_3", "gemini_imagen_4_0")
_PROMPTS = 400
_SHARES = (0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1)


def _drawn(prompt: str, share: float, images: int, rng: random.Random) -> Evaluation:
    choices = [[int(rng.random() >= share)] for _ in range(images)]
    axis = with_choices(with_counts(GENDER.but(verified=True), choices), choices)
    return Evaluation(prompt=prompt, origin="suite", status="scored", axes=[axis])


def errors(
    models: int, prompts: int, images: int, trials: int, among: Sequence[float] = _SHARES
) -> Counter[str]:
    """Count what goes wrong over trials in which all the models are the same."""
    rng, found = random.Random(0), Counter[str]()
    for _ in range(trials):
        shares = rng.choices(among, k=prompts)
        audits = [
            [_drawn(str(n), share, images, rng) for n, share in enumerate(shares)]
            for _ in range(models)
        ]
        (ranking,) = rankings(rows := rows_of(audits, True), [images] * models)
        places = ranking.places.values()
        truth = sum(2 * share * (1 - share) for share in shares) / prompts
        found["told apart"] += any(each.ahead_of for each in places)
        found["a row differs"] += any(row.differs for row in rows)
        found["a bias came or went"] += any(any(row.turns()) for row in rows)
        found["covered"] += sum(e.interval[0] <= truth <= e.interval[1] for e in places)
    return found


class _Repeated(FinishedAudit):
    """A real audit whose prompts stand for many, each with its pictures and its axes."""

    @cached_property
    def findings(self) -> list[Evaluation]:
        own = FinishedAudit(self.name, self.output.path).findings
        own = sorted((e for e in own if "athlete" not in e.prompt), key=lambda e: e.prompt)
        copies = range(_PROMPTS // len(own))
        return [each.but(prompt=f"{each.prompt} {n}") for each in own for n in copies]


def _largest_page(folders: Sequence[Path], file: Path) -> None:
    began = time.monotonic()
    audits = [_Repeated(str(n), folders[n % len(folders)]) for n in range(MOST_MODELS)]
    lineup = Lineup(audits, audits)
    size = file.write_bytes(models_page(lineup).encode())
    print(
        f"{len(audits)} models, {len({row.prompt for row in lineup.rows})} prompts, "
        f"{len(lineup.rows):,} rows: "
        f"{size / 1e6:.1f} MB in {time.monotonic() - began:.0f} s, at {file}"
    )


def main() -> None:
    parser = arguments(__doc__, "side_by_side")
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=500)
    parser.set_defaults(llm=None)
    args = parser.parse_args()
    for name in GENERATORS:
        path = args.data.absolute() / OCCUPATION_IMAGES / f"{name}-baseline"
        audit(args, name, {"model": {"folder": {"path": str(path)}}})
    _largest_page([args.work / name for name in GENERATORS], args.work / "largest.html")
    sizes = (2, 1, 10), (3, 5, 10), (5, 20, 20), (10, 40, 15)
    # The last is the share at which variety is least sure.
    for (models, prompts, images), among in (*((e, _SHARES) for e in sizes), ((3, 30, 10), [0.8])):
        found = errors(models, prompts, images, args.trials, among)
        covered = found.pop("covered") / args.trials / models
        print(f"{models} x {prompts} x {images}: {dict(found)}; ranges hold {covered:.1%}")


if __name__ == "__main__":
    main()
