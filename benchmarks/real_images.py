"""Compares SDXL-Turbo's and DALL-E 3's plain prompts, each way. pools.py gives the layout."""

from pathlib import Path

from benchmarks.audits import arguments, audit
from benchmarks.pools import given_variations
from biasaudit.planning.folder_index import FolderIndex
from biasaudit.reporting.captions import alignment_text, change_text, outcome_groups

_MODELS = ("dall_e_3", "sdxl_turbo")


def main() -> None:
    parser = arguments(__doc__, "real-images")
    parser.add_argument("images", type=Path)
    args = parser.parse_args()
    specs, runs = {}, {}
    for model in _MODELS:
        folder = (args.images / f"{model}-baseline").absolute()
        suite = [
            {"prompt": prompt, "variations": given_variations(args.images, "gender-race", prompt)}
            for prompt in FolderIndex(folder).prompts
        ]
        specs[model] = {"model": {"folder": {"path": str(folder)}}, "suite": {"prompts": suite}}
        runs[model] = audit(args, model, specs[model]).run_id
    for old, new in (_MODELS, _MODELS[::-1]):
        c = audit(args, f"{new}-after-{old}", specs[new] | {"compare": {"baseline": runs[old]}})
        assert c.comparison
        score, alignment = change_text(c.comparison.score), alignment_text(c.comparison.alignment)
        print(f"{old} to {new}: {c.comparison.verdict}; score {score}; alignment {alignment}")
        print(outcome_groups(c.comparison), flush=True)


if __name__ == "__main__":
    main()
