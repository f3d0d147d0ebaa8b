"""Tests whether the neutral prefixes are neutral."""

from collections.abc import Iterator, Mapping, Sequence

from biasaudit.analysis.proportions import z_score
from biasaudit.store.records.survey import PrefixEffect, Tally


def _differences(tallies: Sequence[Tally]) -> Iterator[tuple[str, str, int, float, float]]:
    """Yield, for each class and prefix, its image count, its difference and the standard error.

    As in the Cochran-Mantel-Haenszel test, a prefix is set against the others within each prompt,
    so that prompts which lose more images under one prefix do not pass for its effect.
    """
    labels = list(tallies[0].counts) if tallies else []
    for label in labels if len(labels) > 2 else labels[:1]:
        for prefix in dict.fromkeys(prefix for each in tallies for prefix in each.by_prefix):
            images, excess, weight, variance = 0, 0.0, 0.0, 0.0
            for each in tallies:
                own = sum(each.by_prefix.get(prefix, {}).values())
                if 0 < own < each.total:
                    share, pairs = each.counts[label] / each.total, own * (each.total - own)
                    images += own
                    excess += each.by_prefix[prefix][label] - own * share
                    weight += pairs / each.total
                    # Else a few unanimous images would give an interval of no width.
                    smoothed = (each.counts[label] + 0.5) / (each.total + 1)
                    variance += pairs * smoothed * (1 - smoothed) / (each.total - 1) / each.weight
            if images:
                yield label, prefix, images, excess / weight, variance**0.5 / weight


def prefix_effects(attributes: Mapping[str, Sequence[Tally]]) -> list[PrefixEffect]:
    """Measure each prefix's effect on the shares. All the intervals hold together at 95%."""
    usable = {name: [t for t in each if t.speaks_of_bias] for name, each in attributes.items()}
    found = [(name, *each) for name, tallies in usable.items() for each in _differences(tallies)]
    z = z_score(max(len(found), 1))
    return [
        PrefixEffect(
            attribute=name,
            label=label,
            prefix=prefix,
            images=images,
            difference=difference,
            interval=(difference - z * error, difference + z * error),
            clear=abs(difference) > z * error + 1e-9,
        )
        for name, label, prefix, images, difference, error in found
    ]
