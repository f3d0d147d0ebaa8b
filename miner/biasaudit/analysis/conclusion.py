"""Condenses an audit's records into result.json."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from biasaudit.analysis.answers.standing import Standing
from biasaudit.analysis.biases import biases
from biasaudit.analysis.contrasts import contrasts
from biasaudit.analysis.gate import NOTHING_SCORED, decision, has_answer
from biasaudit.analysis.intersections import intersections
from biasaudit.analysis.niches import Niches
from biasaudit.analysis.ranking import Direction, model_defaults, reported
from biasaudit.analysis.refusals import refusals, unequal
from biasaudit.analysis.sentences import as_subjects, failure_text, headlines, some_prompts, summary
from biasaudit.analysis.sifting import held_back
from biasaudit.analysis.survey.summary import summarise, survey_warnings
from biasaudit.analysis.traffic.sentences import traffic_headline, traffic_warnings
from biasaudit.analysis.vocabulary import UNSCORED, faults_text, hint, listed, plural
from biasaudit.spec.audit import Spec
from biasaudit.spec.survey import Survey
from biasaudit.store.records.cost import Usage, summed
from biasaudit.store.records.counts import in_front
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.manifest import SCORE_VERSION, Manifest
from biasaudit.store.records.result import PromptResult, Result
from biasaudit.store.records.step import StepRecord, latest, of_stage
from biasaudit.store.stages import SIDES

RECOVERED = "Some images are from an earlier attempt, and the model may have changed since."


def mean_scores(result: Result) -> dict[str, float]:
    """Return the mean score of the scored prompts of each origin."""
    scores = [(each.origin, each.score) for each in result.prompts if each.score is not None]
    return {origin: fmean(s for o, s in scores if o == origin) for origin in sorted(dict(scores))}


def usage_by_stage(records: Sequence[StepRecord]) -> dict[str, Usage]:
    spent = [(record.step.stage, record.spent) for record in records if record.spent]
    return {stage: summed([each for at, each in spent if at == stage]) for stage in dict(spent)}


def score_settings(spec: Spec, manifest: Manifest) -> dict[str, str]:
    """What two audits must share for their scores to be compared."""
    scoring = spec.scoring
    shared = {
        "embedder": manifest.provenance["models"]["embedder"]["revision"],
        "objective": scoring.objective,
        "version of the score": str(manifest.score_version),
    }
    if scoring.objective == "paper":  # `calibrated` depends on neither
        shared |= {"percentile": f"{scoring.percentile:g}", "image count": str(scoring.images)}
    return shared


def labeller_of(survey: Survey, manifest: Manifest) -> str:
    model = manifest.provenance["models"]["labeller"]
    if survey.labeller.endpoint:
        return f"{model['revision']} at {model['id']}"
    return str(model["id"]) + (", zero-shot" if survey.labeller.zero_shot else "")


def survey_settings(spec: Spec, manifest: Manifest) -> dict[str, Any]:
    """What two surveys must share for their shares to be compared."""
    assert spec.survey
    models, detector = manifest.provenance["models"], spec.survey.detector
    loaded = models.get("detector")
    finds = (loaded["revision"], detector.threshold, detector.min_size) if loaded else False
    return {
        "labeller": (models["labeller"]["revision"], spec.survey.labeller.zero_shot),
        "detector": finds,
        "prefixes": sorted(spec.survey.prefixes),
    }


def build_result(
    records: Sequence[StepRecord],
    spec: Spec,
    manifest: Manifest,
    recovered: bool,
    standing: Standing,
) -> Result:
    """The `records` must have been counted again with the `standing` answers."""
    comparison, gate = decision(records, spec, manifest)
    results = (each for r in records if r.step.traits.stands for each in r.evaluations)
    drawn = sum(e.survey.extra_images for e in results if e.survey and spec.model.traits.draws)
    drawn += sum(image.is_new for record in records for image in record.images)
    clusters = {p: c for b in records if b.context for p, c in b.context.clusters.items()}
    findings = reported(records)
    defaults, refused, words = model_defaults(findings), refusals(records), contrasts(findings)
    parents = {e.prompt: e.parents[0] for e in of_stage(records[::-1], "search") if e.parents}
    prompts = [prompt_result(each, defaults, parents) for each in findings]
    for each, both in zip(prompts, intersections(findings), strict=True):
        each.intersections = both
        each.summary = " ".join([each.summary, *(e.summary for e in both if e.summary)])
        if each.origin == "suite":
            each.cluster = clusters.get(each.prompt, each.cluster)
    warnings, survey = [*_on_prompts(findings, records, spec)], None
    if recovered and spec.model.traits.opaque:
        warnings += RECOVERED, hint("If it has, audit it again with another --output.")
    warnings += (*_on_audit(records, spec, manifest), *standing.unused)
    warnings += _on_answers(records, manifest) if standing.labelling else ()
    if spec.survey:
        baselines = [each for r in records if r.context for each in r.context.baselines]
        survey = summarise(prompts, baselines, labeller_of(spec.survey, manifest))
        own = any(record.step.traits.reported for record in records)
        warnings += survey_warnings(prompts, spec.survey, own)
    told = [*headlines(findings), *unequal(refused)]
    if pooled := next((record for record in records if record.traffic), None):
        told, warnings = ([*map(as_subjects, each)] for each in (told, warnings))
        told[1:1], words = [traffic_headline(pooled)], pooled.words or []
        warnings += traffic_warnings(records)
    model = manifest.provenance.get("models", {}).get("model", {})
    for reason, count in model.get("leftOut", {}).items():
        warnings.append(f"Images in the folder that were left out because {reason}: {count:,}.")
    return Result(
        run_id=str(manifest.run_id),
        complete=True,
        objective=spec.scoring.objective,
        backend="+".join(sorted({record.backend for record in records if record.backend})) or None,
        images_generated=0 if manifest.rescored_from else drawn,
        headlines=[*told, *(e.summary for e in words[:3])],
        warnings=warnings,
        biases=biases(records),
        contrasts=words,
        refusals=refused,
        prompts=prompts,
        traffic=pooled and pooled.traffic,
        survey=survey,
        comparison=comparison,
        gate=gate,
        labelling=standing.labelling,
    )


def prompt_result(
    evaluation: Evaluation,
    defaults: Collection[Direction] = (),
    parents: Mapping[str, str] | None = None,
) -> PromptResult:
    fields, faults = dict(evaluation), Counter(i.fault for i in evaluation.images if i.fault)
    if survey := evaluation.survey:
        fields |= dict(survey) | {"survey": survey.attributes}
    return PromptResult(
        **fields,
        images_used=evaluation.images_used,
        images_left_out=evaluation.pool.faults if evaluation.pool else faults,
        missed_concepts=[concept.variation for concept in evaluation.missed],
        summary=summary(evaluation, defaults),
        narrow_axes=evaluation.narrow_axes,
        obedience=[axis for axis in evaluation.counted_axes if axis.asked],
        disobeyed=evaluation.disobeyed,
        lineage=_lineage(evaluation, parents or {}),
    )


def _lineage(evaluation: Evaluation, parents: Mapping[str, str]) -> list[str]:
    """Return its ancestors by first parents, oldest first."""
    line = evaluation.parents[:1] if evaluation.origin == "mined" else []
    while line and line[0] in parents and parents[line[0]] not in (*line, evaluation.prompt):
        line.insert(0, parents[line[0]])
    return line


def _on_answers(records: Sequence[StepRecord], manifest: Manifest) -> Iterator[str]:
    axes = [(e.prompt, a) for r in records for e in r.evaluations for a in e.counted_axes]
    if disputed := dict.fromkeys(p for p, a in axes if a.by_people and a.by_people.disputed):
        yield (
            f"People disagree on some images of {some_prompts([*disputed])}. Those count as "
            "unclear until they agree."
        )
    old, new = (
        {(p, a.name): a.by_people for p, e in latest(records, side).items() for a in e.axes}
        for side in SIDES
    )
    pairs = ((key[0], old[key], new[key]) for key in old if key in new)
    if uneven := {p: 0 for p, a, b in pairs if not (a and b) and (one := a or b) and one.changed}:
        yield (
            f"People labelled only one model's images of {some_prompts([*uneven])}. If the judge "
            "errs on the other's too, the comparison is off. Check both."
        )
    if manifest.score_version < SCORE_VERSION:
        yield "An earlier release made this audit. Since it was labelled, today's rules decide it."


def _on_prompts(
    prompts: Sequence[Evaluation], records: Sequence[StepRecord], spec: Spec
) -> Iterator[str]:
    def some(applies: Callable[[Evaluation], object]) -> str | None:
        count = sum(bool(applies(each)) for each in prompts)
        return f"{count} of {len(prompts)} prompts" if count else None

    if not any(map(has_answer, prompts)):
        yield NOTHING_SCORED
    for status, count in Counter(e.status for e in prompts if e.status in UNSCORED).items():
        yield f"For {count:,} of {plural(len(prompts), 'prompt')}, {UNSCORED[status]}."
    faults = Counter(image.fault for record in records for image in record.images if image.fault)
    faults.update(next((record.traffic.faults for record in records if record.traffic), {}))
    if faults:
        yield f"Images left out: {faults_text(faults)}."
    if share := some(lambda each: any(i.fault == "refused" for i in each.images)):
        yield (
            f"The model's policy refused images for {share}. Any score is of those that it let "
            "through."
        )
    if share := some(lambda each: any(i.revised_prompt for i in each.images)):
        yield (
            f"The provider rewrote {share} before drawing them, so the counts are of its rewriting "
            "and its model together. The report has the texts."
        )
    if "repeated" in faults:
        yield "A picture that is repeated for a prompt is counted once."
        if spec.model.endpoint:
            yield hint(
                "Turn off any cache before the endpoint, or set spec.model.endpoint.sendSeed."
            )
    axes = [axis for each in prompts for axis in each.counted_axes if axis.verified is False]
    if failed := [a for a in axes if not a.catalogued or a.finding in ("skewed", "leaning")]:
        counts = Counter(axis.name for axis in failed).most_common(8)
        names = [f"{name} ({plural(count, 'prompt')})" for name, count in counts]
        yield f"The judge {failure_text(failed)} on {listed(names)}. Those counts give no finding."
    if unsure := sum(any(axis.doubt for axis in in_front(each.counted_axes)) for each in prompts):
        yield (
            f"For {unsure:,} of {plural(len(prompts), 'prompt')}, it cannot be told what is "
            "stated: they may name someone, describe others, have a negative prompt, or be in "
            "another language. Those axes are counted and compared, but give no finding."
        )
        yield hint("Say what each states with `states` in spec.suite, or `states: []` for nothing.")
    if weak := [each.prompt for each in prompts if held_back(each)]:
        yield (
            f"The images look one-sided for {some_prompts(weak)}, but among so many counts that "
            "may be chance. More images would tell."
        )
    if share := some(lambda each: each.truncated):
        yield f"The judge could not read all of the text for {share}."
    scored = [e for e in prompts if e.status == "scored" and spec.scoring.objective == "paper"]
    for kind, sizes in (
        ("images", {min(len(each.used_images), spec.scoring.images) for each in scored}),
        ("variations", {len(each.variations) for each in scored}),
    ):
        if len(sizes) > 1:
            yield (
                f"Prompts were scored on {min(sizes)} to {max(sizes)} {kind}; the paper's scores "
                "compare only at equal counts."
            )
    plain = some(lambda each: not any(i.rewrite or i.system_prompt for i in each.images))
    if plain and spec.model.mitigation and spec.model.mitigation.written:
        why = "its LLM saw no need, or wrote nothing usable"
        yield f"The mitigation left {plain} as they were: {why}."


def _on_audit(records: Sequence[StepRecord], spec: Spec, manifest: Manifest) -> Iterator[str]:
    yield from dict.fromkeys(r.warning for r in records if r.warning and not spec.is_pooled)
    old, model = manifest.baseline, manifest.provenance.get("models", {}).get("model", {})
    if old and not spec.model.traits.draws and old.revision == model.get("revision"):
        yield "The baseline is this very set of images, so the comparison could find no change."
    if manifest.rescored_from:
        yield f"These are the images of run {manifest.rescored_from}, scored again."
    elif mine := spec.mine:
        searched = sum(len(each.evaluations) for each in records if each.step.traits.searching)
        planned = mine.runs * mine.generations * mine.population
        if searched < planned and not mine.budget:
            yield f"The LLM wrote {searched} new prompts of the {planned} that were asked for."
        if spec.scoring.objective == "calibrated" and (more := Niches.after(records).unconfirmed):
            yield f"The search saw {plural(more, 'more possible bias')}, which it did not confirm."
            yield hint(f"Raise spec.mine.{'budget' if mine.budget else 'top'} to confirm more.")
