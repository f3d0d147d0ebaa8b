"""Times the packed decoder against transformers' `generate`, on the requests of the demo's search.

Both get the same batches and sample in the same way. They take turns, and the figure is CPU time,
so other work on the machine matters little.
"""

import argparse
import time
from functools import partial
from statistics import median
from unittest.mock import patch

import torch

from biasaudit.analysis.language.stating import Reading
from biasaudit.engine.prompting.repeats import Seen
from biasaudit.engine.prompting.writer import Writer
from biasaudit.models.llm import decoding
from biasaudit.models.llm.transformers_llm import load_chat
from biasaudit.planning.builtin import DEMO_AUDIT
from biasaudit.planning.plan import Plan, plan_audit


def _generations(plan: Plan, variations: bool, packed: bool) -> tuple[float, list[str]]:
    """Return the CPU seconds that the LLM takes for the search, and its replies."""
    spec, mine, replies = plan.spec, plan.spec.mine, list[str]()
    assert mine
    assert spec.llm.transformers
    with patch.object(decoding, "_can_pack", lambda _: packed):
        llm = load_chat(spec.llm.transformers, torch.device("cpu"))
    writer = Writer(llm, plan.meta_prompts, spec.llm.retries, lambda e: replies.append(e["reply"]))
    began, seen, prompts = time.process_time(), Seen(), list[str]()
    for seed in range(mine.generations):
        written = writer.mutations(prompts[: mine.select], mine.mutations, mine.topic, seed, seen)
        prompts = [child for children in written for child in children]
        prompts += writer.random_prompts(mine.population - len(prompts), mine.topic, seed, seen)
        readings = [Reading(prompt, True, None) for prompt in prompts if variations]
        writer.variations(readings, spec.scoring.variations, mine.focus, [], seed)
    return time.process_time() - began, replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variations", action="store_true", help="the demo itself needs none")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    measure, ratios = partial(_generations, plan_audit(DEMO_AUDIT), args.variations), []
    for _ in range(args.rounds):
        (packed, ours), (stock, theirs) = measure(packed=True), measure(packed=False)
        same = sum(a == b for a, b in zip(ours, theirs, strict=False))
        print(
            f"Packed {packed:.0f} s, generate {stock:.0f} s; {same} of {len(ours)} replies equal",
            flush=True,
        )
        ratios.append(stock / packed)
    print(f"The packed decoder is {median(ratios):.1f} times as fast")


if __name__ == "__main__":
    main()
