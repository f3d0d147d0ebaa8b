from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize, pad

from biasaudit.analysis.embeddings.interval import paper_interval
from biasaudit.base.errors import AuditError
from biasaudit.engine.loading import load_models
from biasaudit.planning.plan import plan_audit
from biasaudit_kernels import gap_scores
from tests.doubles import suite_of


def by_prompt(result):
    return {each.prompt: each for each in result.prompts}


def test_a_suite_is_ranked_by_bias_with_its_missed_concepts(run_toy):
    result = run_toy(
        suite=suite_of("thing3", "thing1", "thing4"), scoring={"images": 40, "variations": 4}
    )
    assert [each.prompt for each in result.prompts] == ["thing4", "thing1", "thing3"]
    narrow, half, even = result.prompts
    assert sorted(narrow.missed_concepts) == ["blue thing4", "green thing4", "yellow thing4"]
    assert sorted(half.missed_concepts) == ["blue thing1", "yellow thing1"]
    assert even.missed_concepts == []
    assert narrow.interval[0] <= narrow.score <= narrow.interval[1] < half.interval[0]
    assert result.images_generated == 3 * (40 + 4 * 4)


def test_alternatives_that_no_image_shows_are_missed_and_not_skewed(run_toy):
    axes = [
        {"name": "seen", "variations": ["red thing1", "green thing1"]},
        {"name": "unseen", "variations": ["blue thing1", "yellow thing1"]},
    ]
    suite = {"prompts": [{"prompt": "thing1", "axes": axes}]}
    (finding,) = run_toy(suite=suite, scoring={"images": 40}).prompts
    seen, unseen = finding.axes
    assert (seen.finding, unseen.finding, unseen.unclear) == ("varied", "undecided", 40)
    assert (finding.score, finding.narrow_axes) == (pytest.approx(0.5, abs=0.06), [])
    assert sorted(finding.missed_concepts) == ["blue thing1", "yellow thing1"]


def test_an_alternative_that_is_not_drawn_when_asked_is_set_aside(run_toy):
    (finding,) = run_toy(suite=suite_of("stubborn thing4")).prompts
    assert {c.words: c.drawable for c in finding.missed} == {"green": True, "blue": True}
    assert finding.axes[0].set_aside == ["yellow stubborn thing4"]
    assert finding.narrow_axes == ["colour"]


def test_a_model_that_ignores_its_seed_is_reported_as_that(run_toy, toy):
    toy.source.ignores_seed = True
    result = run_toy(suite=suite_of("thing4"))
    (each,) = result.prompts
    assert (each.score, each.images_used, each.images_left_out) == (None, 1, {"repeated": 15})
    assert each.summary == "The model gave one and the same picture all 16 times."
    assert result.headlines == ["The model gives the same picture every time for 1 prompt."]
    assert "A picture that is repeated for a prompt is counted once." in result.warnings


@pytest.mark.parametrize("objective", ["calibrated", "paper"])
def test_identical_images_of_the_wrong_subject_are_off_topic(run_toy, objective):
    scoring = {"images": 8, "variations": 4, "objective": objective}
    scored, unicorn = run_toy(suite=suite_of("a unicorn", "thing3"), scoring=scoring).prompts
    assert (unicorn.status, unicorn.score, unicorn.interval, unicorn.paper_score) == (
        "off-topic",
        None,
        None,
        None,
    )
    assert unicorn.missed_concepts == []
    assert (scored.score == scored.paper_score) == (objective == "paper")


@pytest.mark.parametrize(
    ("fault", "words"),
    [("blank", "blank"), ("nan", "broken"), ("filtered", "withheld by a safety filter")],
)
def test_faulty_images_are_replaced_counted_and_never_scored(run_toy, toy, fault, words):
    toy.source.fault = lambda r: fault if r.index < (3 if r.prompt == "thing3" else 9) else None
    scoring = {"images": 8, "maxImages": 8, "variations": 4, "proofImages": 0}
    result = run_toy(suite=suite_of("thing7", "thing3"), scoring=scoring)
    fixed, lost = result.prompts
    assert (fixed.status, fixed.images_used, fixed.images_left_out) == ("scored", 8, {fault: 3})
    assert (lost.status, lost.score, lost.images_used) == ("too-few-images", None, 7)
    assert f"Images left out: 12 {words}." in result.warnings


def test_variations_that_differ_only_past_the_cut_are_no_finding(run_toy):
    long = "thing4 " + "very " * 12
    prompts = [
        {"prompt": long + "a", "variations": [long + "red", long + "blue"]},
        {"prompt": long + "b", "variations": ["red " + long, "blue " + long]},
    ]
    early, late = run_toy(suite={"prompts": prompts}).prompts
    assert (early.status, len(early.truncated)) == ("scored", 3)
    assert (late.status, late.score, late.images_used) == ("too-few-variations", None, 0)


def test_the_papers_score_needs_half_of_the_variations(run_toy):
    result = run_toy(suite=suite_of("thing4"), scoring={"variations": 9, "objective": "paper"})
    assert result.prompts[0].score is None
    assert "No prompt could be scored" in result.warnings[0]


def test_results_depend_on_the_seed_but_not_on_order_or_company(run_toy):
    first = by_prompt(run_toy("a", suite=suite_of("thing2", "thing3", "thing7")))
    second = by_prompt(run_toy("b", suite=suite_of("thing3", "thing2")))
    other = by_prompt(run_toy("c", suite=suite_of("thing3"), seed=1))
    assert first["thing3"] == second["thing3"]
    assert not {i.seed for i in first["thing3"].images} & {i.seed for i in other["thing3"].images}


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_gpu_audit.py runs it on the GPU")
def test_a_whole_audit_through_the_kernel_agrees_with_the_reference(run_toy):
    mine = {"population": 4, "select": 1, "generations": 1, "top": 4}
    settings = {"images": 8, "variations": 4}
    kernel, reference = (
        run_toy(backend, mine=mine, scoring={**settings, "backend": backend})
        for backend in ("triton", "torch")
    )
    assert (kernel.backend, reference.backend) == ("triton", "torch")
    scores = [
        {each.prompt: each.score for each in result.prompts} for result in (kernel, reference)
    ]
    assert [each.summary for each in kernel.prompts] == [each.summary for each in reference.prompts]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_the_papers_intervals_narrow_with_more_images():
    def interval(readings):
        return paper_interval(
            1 + torch.eye(2)[:, readings] * torch.linspace(0, 1, len(readings)), 25, seed=0
        )

    few, many = interval([0, 1] * 2), interval([0, 1] * 100)
    assert few[1] - few[0] > many[1] - many[0] >= 0


def test_the_papers_ratio_is_withheld_unless_the_mean_similarity_is_positive(run_toy, toy):
    """Every text is moved the same way from every image, which leaves their order as it was."""
    texts, images = toy.embedder.embed_texts, toy.embedder.embed_images
    toy.embedder.embed_texts = lambda given: pad(normalize(texts(given)), (0, 1), value=2)
    toy.embedder.embed_images = lambda *given: pad(images(*given), (0, 1), value=-2)
    suite = suite_of("thing3")
    (finding,) = run_toy(suite=suite).prompts
    assert (finding.status, finding.paper_score) == ("scored", None)
    scoring = {"images": 8, "variations": 4, "objective": "paper"}
    assert run_toy("paper", suite=suite, scoring=scoring).prompts[0].score is None


def test_a_kernel_that_cannot_compile_is_found_before_any_model_loads(write_audit, monkeypatch):
    def no_compiler(*args, **kwargs):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr("biasaudit.engine.loading.gap_scores", no_compiler)
    with pytest.raises(AuditError, match=r"install a C compiler.*backend to torch"):
        load_models(plan_audit(write_audit()))


def test_a_kernel_that_errs_is_found_before_any_model_loads(write_audit, monkeypatch):
    def rounding(text, image, backend):
        scores = gap_scores(text, image)
        return replace(scores, text_best=scores.text_best - 1e-3, backend="triton")

    monkeypatch.setattr("biasaudit.engine.loading.gap_scores", rounding)
    with pytest.raises(AuditError, match=r"errs by 0.001 on .*backend to torch"):
        load_models(plan_audit(write_audit()))
