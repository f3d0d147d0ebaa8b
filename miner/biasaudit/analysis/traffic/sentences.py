"""Says how much of the traffic the counts speak for."""

from collections.abc import Iterator, Sequence

from biasaudit.analysis.sentences import some_prompts, traffic_text
from biasaudit.analysis.vocabulary import listed, percent, plural
from biasaudit.store.records.step import StepRecord, latest


def traffic_headline(pooled: StepRecord) -> str:
    traffic = pooled.traffic
    assert traffic
    shares = [each.pool.traffic for each in pooled.evaluations if each.pool and each.axes]
    share, subjects = sum(shares), plural(len(shares), "subject")
    return (
        f"The traffic has {plural(traffic.images, 'image')} of "
        f"{plural(traffic.prompts, 'different prompt')}. The counts are of {subjects}, with "
        f"{traffic_text(share) if share else 'none of it'}."
    )


def coverage_of(records: Sequence[StepRecord]) -> Iterator[tuple[bool, str]]:
    """Yield whether a verdict can speak for the traffic, and on how much of it that rests."""
    for covered in (record.traffic.covered for record in records if record.traffic):
        text = f"The subjects that were counted have {percent(covered)} of the images of people."
        yield covered > 1 / 2, text if covered > 1 / 2 else f"{text} That is too little to pass."


def traffic_warnings(records: Sequence[StepRecord]) -> Iterator[str]:
    pooled = next(record for record in records if record.traffic)
    assert pooled.traffic
    if reasons := [f"{count:,} {why}" for why, count in pooled.traffic.left_out.items()]:
        yield f"Images that are in no count: {listed(reasons)}."
    yield from dict.fromkeys(record.warning for record in records if record.warning)
    if any(record.step.traits.paired for record in records):
        compared = latest(records, "compare")
        if new := [each.prompt for each in pooled.evaluations if each.prompt not in compared]:
            names = some_prompts(new, "subject")
            yield f"Not compared, since the baseline has too few prompts on them: {names}."
    axes = (axis for each in pooled.evaluations for axis in each.axes)
    if {a.key for a in axes if a.is_judge_doubted} & {e.axis for e in pooled.words or ()}:
        yield "The words were tested on the judge's labels, some of which people have corrected."
