"""Steers a search to subjects that it has not tried, which an LLM left to itself never reaches."""

import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from biasaudit.analysis.niches import Niches


def untried_subjects(
    groups: Mapping[str, Sequence[str]],
    niches: Niches,
    biased: Collection[str],
    is_new: Callable[[str], bool],
    generator: random.Random,
) -> Iterator[str]:
    """Yield prompts from the groups that are likeliest to hold a bias, by Thompson sampling.

    A group's record is how many of its subjects are among the `biased`. Its earlier, commoner
    subjects tend to come first.
    """
    records, left = {}, {}
    for name, prompts in groups.items():
        tried = [s for s in map(niches.subject, prompts) if niches.tries[s]]
        hits = sum(subject in biased for subject in tried)
        records[name], left[name] = (1 + hits, 1 + len(tried) - hits), list(prompts)
    while left := {name: [*filter(is_new, own)] for name, own in left.items() if own}:
        own = left[max(left, key=lambda name: generator.betavariate(*records[name]))]
        if own:
            weights = [1 / place for place in range(1, len(own) + 1)]
            yield own.pop(generator.choices(range(len(own)), weights)[0])
