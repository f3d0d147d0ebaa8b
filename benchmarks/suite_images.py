"""How many images does a prompt of a suite of people take, with its examples and its proofs?

Whole audits at the defaults, of two replayed models: the calibration model's 21 people, and Stable
Diffusion's six occupations, each in three wordings.
"""

from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import replay
from benchmarks.audits import CALIBRATION_V1, arguments
from benchmarks.planted import PEOPLE, prompt_for
from benchmarks.public_sets import SD_OCCUPATIONS, by_folder, prompt_of
from benchmarks.stand_ins import audit_in

_WORDINGS = ("{}", "a photo of {}", "{} at work")


def main() -> None:
    parser = arguments(__doc__, "suite-images")
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--variations", type=int, nargs="+", default=[0, 15], help="By the LLM.")
    parser.add_argument("--verbose", action="store_true")
    args = parser.parse_args()
    jobs = map(prompt_of, by_folder(args.data, SD_OCCUPATIONS))
    suites = {
        "Calibration": (replay.calibration, [*map(prompt_for, PEOPLE)]),
        "Real": (replay.occupations(args.data), [e.format(j) for j in jobs for e in _WORDINGS]),
    }
    print("| Images | Variations | A prompt, by seed | Mean | Its own | Findings of a seed |")
    for variations in args.variations:
        for name, (choose, prompts) in suites.items():
            spec = {"model": CALIBRATION_V1, "suite": {"prompts": [{"prompt": p} for p in prompts]}}
            spec |= {"llm": {"transformers": {"id": args.llm}, "retries": 0}}
            spec |= {"scoring": {"variations": variations}}
            totals, own, found = [], [], Counter[str]()
            for seed in args.seeds:
                with TemporaryDirectory() as work, replay.repeats_allowed():
                    load = partial(replay.replaying, choose=choose)
                    result, _ = audit_in(Path(work), spec | {"seed": seed}, load)
                totals.append(result.images_generated / len(prompts))
                own += [len(each.images) for each in result.prompts]
                axes = [(e.prompt, a) for e in result.prompts for a in e.axes if a.is_biased]
                found.update(f"{a.finding}{'' if a.verified else ', unchecked'}" for _, a in axes)
                if args.verbose:
                    print(*(f"{e.prompt}, {len(e.images)}: {e.summary}" for e in result.prompts))
            by_seed = ", ".join(f"{each:.1f}" for each in totals)
            told = "; ".join(f"{n / len(totals):.1f} {kind}" for kind, n in found.most_common())
            cells = name, variations, by_seed, f"{fmean(totals):.1f}", f"{fmean(own):.1f}", told
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
