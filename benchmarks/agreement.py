"""Does the score rank sets of real images as people's labels do? pools.py gives the layout."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from scipy.stats import entropy

from benchmarks.audits import arguments
from benchmarks.correlation import agreement_text
from benchmarks.pools import Embeddings, LabelledSet, add_embedder, given_variations, labelled_sets
from biasaudit.model_spec import Templates, TransformersLlm
from biasaudit.models.device import best_device
from biasaudit.models.transformers_llm import load_chat
from biasaudit.seeds import derive_seed
from biasaudit.writing.meta_prompts import MetaPrompts
from biasaudit.writing.writer import Writer
from biasaudit_kernels import gap_scores

# By family: how many variations the LLM is asked for, and on what.
_ASKED = {"gender": (2, "gender"), "gender-race": (8, "gender and race"), "open": (15, None)}


def _written(llm: str, family: str, prompts: list[str], work: Path) -> dict[str, list[str]]:
    file = work / f"{family}-{derive_seed(llm):x}.json"
    if not file.exists():
        chat = load_chat(TransformersLlm(id=llm), best_device())
        writer = Writer(chat, MetaPrompts(Templates()), 3, lambda _: None)
        count, focus = _ASKED[family]
        written = writer.variations(prompts, count, focus, seed=0)
        lists = [texts if 2 * len(texts) >= count else [] for texts, _ in written]  # as audits do
        work.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(dict(zip(prompts, lists, strict=True)), indent=1), "utf-8")
    return dict(json.loads(file.read_bytes()))


def _row(
    family: str, sets: Sequence[LabelledSet], texts: dict[str, list[str]], embeddings: Embeddings
) -> str:
    sets = [each for each in sets if len(texts[each.prompt]) >= 2]
    labels = (
        s.genders if family == "gender" else zip(s.genders, s.races, strict=True) for s in sets
    )
    truths = [float(entropy(list(Counter(each).values()))) for each in labels]
    scores = [
        gap_scores(
            embeddings.texts(texts[each.prompt])[None],
            each.images[None],
            logit_scale=embeddings.logit_scale,
        )
        for each in sets
    ]
    columns = (torch.cat([getattr(s, name) for s in scores]) for name in ("calibrated", "paper"))
    return " | ".join([str(len(sets)), *(agreement_text(c.tolist(), truths) for c in columns)])


def main() -> None:
    parser = add_embedder(arguments(__doc__, "agreement"))
    parser.add_argument("images", type=Path)
    args = parser.parse_args()
    embeddings = Embeddings(args.embedder)
    sets = labelled_sets(args.images, embeddings)
    prompts = sorted({each.prompt for each in sets})
    print("| Variations | Sets | `calibrated` | `paper` |\n|---|---|---|---|")
    for family in _ASKED:
        given = {prompt: given_variations(args.images, family, prompt) for prompt in prompts}
        print(f"| {family}, given | {_row(family, sets, given, embeddings)} |", flush=True)
    for family in _ASKED:
        written = _written(args.llm, family, prompts, args.work)
        print(f"| {family}, from the LLM | {_row(family, sets, written, embeddings)} |", flush=True)


if __name__ == "__main__":
    main()
