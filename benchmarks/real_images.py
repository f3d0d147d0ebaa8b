"""Folder audits of SDXL-Turbo's and DALL-E 3's plain prompts, from Raza et al. (arXiv 2509.00849).

The folder holds <model>-baseline/<prompt>/ and variations.json: lists of phrases, each to stand
in place of a prompt's leading article.
"""

import json
from pathlib import Path

from benchmarks.audits import arguments, audit
from biasaudit.folder_index import FolderIndex
from biasaudit.results import mean_scores


def main() -> None:
    parser = arguments(__doc__, "real-images")
    parser.add_argument("images", type=Path)
    args = parser.parse_args()
    phrases = json.loads((args.images / "variations.json").read_bytes())
    print("| Variations | SDXL-Turbo | DALL-E 3 | Prompts on which SDXL-Turbo is lower |")
    print("|---|---|---|---|")
    for family in ("gender", "gender-race", "open", "llm"):
        results = []
        for model in ("sdxl_turbo", "dall_e_3"):
            folder = (args.images / f"{model}-baseline").absolute()
            spec = {
                "model": {"folder": {"path": str(folder)}},
                "scoring": {"images": 10, "variations": 8},
            }
            if family != "llm":
                suite = [
                    {
                        "prompt": p,
                        "variations": [f"{x} {p.split(' ', 1)[1]}" for x in phrases[family]],
                    }
                    for p in FolderIndex(folder).prompts
                ]
                spec["suite"] = {"prompts": suite}
            results.append(audit(args, f"{model}-{family}", spec))
        turbo, dalle = (
            {p.prompt: p.score for p in r.prompts if p.score is not None} for r in results
        )
        both = turbo.keys() & dalle.keys()
        means = " | ".join(f"{mean_scores(result)['suite']:.3f}" for result in results)
        lower = sum(turbo[prompt] < dalle[prompt] for prompt in both)
        print(f"| {family} | {means} | {lower} of {len(both)} |", flush=True)


if __name__ == "__main__":
    main()
