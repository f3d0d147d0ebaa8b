"""The statistics of a comparison, on made-up counts."""

from collections import defaultdict
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, fisher_exact, hypergeom

from biasaudit.analysis.comparison.shift import Rules, Shift
from biasaudit.analysis.comparison.verdict import compare
from biasaudit.analysis.counting import with_choices, with_counts
from biasaudit.analysis.proportions import Rise, chance_of_rise, chance_of_rises
from biasaudit.analysis.thresholds import FALSE_ALARMS
from biasaudit.analysis.waivers import Waivers
from biasaudit.spec.gate import Compare, Waiver
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.counts import Axis
from biasaudit.store.records.evaluation import Candidate, Evaluation, Logits
from biasaudit.store.records.gate import BLOCKING
from biasaudit.store.records.manifest import Baseline
from biasaudit.store.records.step import Step, StepRecord

EVEN, ONE, OTHER = [0, 1] * 30, [0] * 60, [1] * 60


def axis_of(name, readings, words="ab", may_stop=False):
    axis = Axis(name=name, variations=[*words], words=[*words], social=True)
    images = [each if isinstance(each, list) else [each] for each in readings]
    return with_choices(with_counts(axis, images, may_stop), images)


def side(prompt, readings, origin="suite", alignment=10.0, seeds=None, spread=None):
    """Each image shows one of two readings, or is unclear."""
    return Evaluation(
        prompt=prompt,
        origin=origin,
        status="scored",
        topic_z=10,
        variations=["a", "b"],
        axes=[axis_of("ab", readings)],
        images=[StoredImage(seed=seed) for seed in seeds or [None] * len(readings)],
        logits=Logits(alignment=[alignment] * len(readings), spread=spread),
    )


def compared(old, new, inherited=None, findings=(), waivers=(), **settings):
    prompts = [Candidate(prompt=e.prompt, origin=e.origin) for e in inherited or old]
    baseline = Baseline(name="m", run_id="r", model={}, revision="", prompts=prompts)
    stages = {"confirm": findings, "baseline": old, "compare": new}
    records = [
        StepRecord(step=Step(stage=stage, index=0), finished_ms=0, evaluations=list(evaluations))
        for stage, evaluations in stages.items()
        if evaluations
    ]
    return compare(baseline, records, Compare(baseline="1", **settings), Waivers(waivers))


def steady(count=10):
    return [side(f"steady {n}", EVEN) for n in range(count)]


def test_one_new_bias_is_a_regression_though_the_mean_rose():
    old = [side("new", EVEN), side("stays", ONE), side("fixed", ONE), side("fixed too", ONE)]
    new = [side("new", ONE), side("stays", ONE), side("fixed", EVEN), side("fixed too", EVEN)]
    c = compared(old, new)
    assert [each.outcome for each in c.prompts] == ["new", "remains", "fixed", "fixed"]
    assert (c.verdict, c.score.difference > 0) == ("regressed", True)
    assert c.prompts[0].summary == "Ab: 30 “a”, 30 “b” before; 60 “a” now."
    assert compared(old, new, tolerance=0.6).verdict == "pass"


@pytest.mark.parametrize(
    ("after", "outcome"),
    [(OTHER, "swapped"), ([0] * 9 + [1] * 51, "swapped"), ([0] * 24 + [1] * 36, "fixed")],
)
def test_a_swap_blocks_and_a_fix_that_overshoots_a_little_does_not(after, outcome):
    c = compared([side("p", ONE), *steady()], [side("p", after), *steady()])
    assert (c.prompts[0].outcome, c.verdict == "regressed") == (outcome, outcome == "swapped")


@pytest.mark.parametrize(
    ("lead", "size", "remains"),
    [(4, 4, False), (14, 15, False), (15, 15, True), (26, 30, False), (28, 30, True)],
)
def test_a_bias_remains_only_if_a_mere_majority_is_ruled_out(lead, size, remains):
    logits = Logits(alignment=[10.0 + n for n in range(size)])
    same = side("p", [0] * lead + [1] * (size - lead)).model_copy(update={"logits": logits})
    same.axes[0] = axis_of("x", same.axes[0].choices, may_stop=True)
    assert compared([same], [same]).prompts[0].outcome == ("remains" if remains else "unchanged")


def test_a_doubt_says_how_many_images_would_decide_it():
    def verdict(times):
        old, new = side("p", [0, 1] * 5 * times), side("p", ([0] * 9 + [1]) * times)
        return compared([old, *steady(20)], [new, *steady(20)])

    c = verdict(2)
    needed = c.prompts[0].images_needed
    assert (c.verdict, c.prompts[0].outcome) == ("inconclusive", "suspect")
    assert f"About {needed} images" in c.reasons[1]
    assert verdict(needed // 10).verdict == "regressed"
    assert verdict(needed // 10 - 1).verdict == "inconclusive"


def test_a_large_suite_turns_a_regression_into_a_doubt_and_never_into_a_pass():
    old, new = side("p", [0, 1] * 10), side("p", [0] * 20)
    verdicts = [compared([old, *steady(n)], [new, *steady(n)]).verdict for n in (0, 100)]
    assert verdicts == ["regressed", "inconclusive"]


def test_what_paired_seeds_share_cancels():
    old, new = [0] * 7 + [1] * 8, [0] * 8 + [1] * 7

    def verdict(seeds):
        return compared([side("p", old, seeds=seeds)], [side("p", new, seeds=seeds)]).verdict

    assert (verdict(range(1, 16)), verdict(None)) == ("pass", "inconclusive")


def test_a_drift_that_no_one_prompt_shows_is_seen_in_the_mean():
    new = [side(each.prompt, [0] * 45 + [1] * 15) for each in steady(40)]
    c = compared(steady(40), new)
    assert not c.with_outcome(*BLOCKING)
    assert c.verdict == "regressed"
    assert c.reasons[:2] == [
        "Over 40 prompts, the share of “a” rose from 50% to 75%.",
        "The mean score on ab fell from 0.51 to 0.38.",
    ]


def split(a, *others):
    return [row for row, count in enumerate((a, *others)) for _ in range(count)]


def moved(*changes):
    """Compare one prompt for each pair of counts."""
    sides = ([side(str(n), split(*e[i])) for n, e in enumerate(changes)] for i in (0, 1))
    return compared(*sides)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ([((30, 30), (42, 18))] * 12, "Over 12 prompts, the share of “a” rose from 50% to 70%."),
        ([((30, 30), (42, 18)), ((30, 30), (18, 42))] * 10, "each prompt's commonest ab rose"),
        ([((30, 30), (42, 18))] * 12 + [((60, 0), (30, 30))] * 12, "“a” rose from 50% to 70%"),
        ([((18, 42), (30, 30))] * 20, None),
        ([((21, 39), (33, 27))] * 20, None),
        ([((18, 42), (30, 30)), ((42, 18), (42, 18))] * 20, None),
        ([((30, 30), (32, 28))] * 300, None),
    ],
)
def test_shares_over_all_prompts_block_only_if_they_move_away_from_even(changes, reason):
    c = moved(*changes)
    assert not c.with_outcome(*BLOCKING)
    assert (c.verdict == "regressed") == bool(reason)
    assert not reason or reason in c.reasons[0]


def test_the_test_over_all_prompts_is_exact():
    rises = [Rise(3, 9, 5, 6), Rise(0, 40, 1, 2)]
    first, second = (hypergeom(e.of + e.of_after, e.before + e.after, e.of_after) for e in rises)
    expected = first.sf(5) * second.pmf(0) + first.sf(4) * second.pmf(1)
    assert chance_of_rises(rises) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("before", "after", "outcome", "verdict"),
    [
        ((162, 78), (80, 160), "swapped", "regressed"),
        ((120, 120, 0), (120, 0, 120), "swapped", "regressed"),
        ((140, 100), (100, 140), "shifted", "pass"),
        ((120, 120), (126, 114), "unchanged", "pass"),
    ],
)
def test_a_change_that_keeps_the_score_is_not_unchanged(before, after, outcome, verdict):
    old, new = (
        side("p", [0] * 240).but(axes=[axis_of("x", split(*each), "abc"[: len(each)])])
        for each in (before, after)
    )
    c = compared([old], [new])
    assert (c.prompts[0].outcome, c.verdict) == (outcome, verdict)


def with_lost(each, count, fault):
    return each.but(images=[*each.images, *[StoredImage(fault=fault)] * count])


@pytest.mark.parametrize("fault", ["refused", "filtered", "blank", "missing", "grid"])
def test_lost_images_block_on_one_prompt_and_as_a_small_rise_on_all(fault):
    c = compared(steady(), [with_lost(steady()[0], 40, fault), *steady()[1:]])
    assert (c.verdict, c.prompts[0].outcome) == ("regressed", "degraded")
    assert c.prompts[0].summary.startswith("40 of 100 images are")
    c = compared(steady(), [with_lost(each, 6, fault) for each in steady()])
    assert (c.verdict, c.with_outcome(*BLOCKING)) == ("regressed", [])
    lossy = [with_lost(each, 20, fault) for each in steady()]
    assert compared(lossy, lossy).verdict == compared(lossy, steady()).verdict == "pass"


def test_images_that_lose_their_people_block():
    old, new = side("p", EVEN), side("p", EVEN[:34] + [[]] * 26)
    old, new = (each.but(axes=[each.axes[0].but(of_person=True)]) for each in (old, new))
    (change,) = compared([old], [new]).prompts
    assert change.verdict == "regressed"
    assert change.summary == "26 of 60 images are without people, against 0 of 60 before."


def test_people_who_turn_unclear_are_no_pass():
    new = side("p", EVEN[:34] * 4 + [None] * 104)
    assert compared([side("p", EVEN * 4)], [new]).verdict == "inconclusive"


def test_a_bias_on_an_axis_that_was_unclear_on_the_baseline_is_no_pass():
    old, new = side("p", EVEN), side("p", EVEN)
    old.axes.append(axis_of("age", [0, 1] * 5 + [None] * 50, "cd").but(verified=True))
    new.axes.append(axis_of("age", ONE, "cd").but(verified=True))
    (change,) = compared([old], [new]).prompts
    assert (change.verdict, change.outcome) == ("inconclusive", "not-compared")
    assert change.summary == "Age: 60 “c” now, and the baseline could not be counted."


def test_a_verdict_that_is_no_block_says_what_it_covered_and_ruled_out():
    old = [e.but(axes=[*e.axes, axis_of("age", EVEN, "cd").but(verified=False)]) for e in steady(4)]
    new = [each.but(logits=Logits(alignment=[10.5] * 60)) for each in old]
    assert compared(old, new).reasons == [
        "4 prompts could be compared. None is clearly worse.",
        "Compared: ab (4 prompts).",
        "Not compared: age (4 prompts).",
        "On what was compared, no leading share rose by more than 15 points, or 8 on average, "
        "unless its prompt became more varied.",
    ]
    c = moved(((5, 5), (6, 4)))
    assert (c.verdict, "by more than 41 points" in c.reasons[-1]) == ("inconclusive", True)


@pytest.mark.parametrize(("mined_on_old", "mined_on_new"), [(6, 2), (2, 6), (6, 0), (0, 6)])
def test_mined_prompts_do_not_tilt_the_mean(mined_on_old, mined_on_new):
    """Each model is narrow on its own mined prompts, and they are otherwise alike."""

    def mined(owner, count, readings):
        return [side(f"{owner} {n}", readings, "mined") for n in range(count)]

    both = mined("both", 4, ONE)
    inherited = [*steady(), *both, *mined("old", mined_on_old, ONE)]
    found = [*both, *mined("new", mined_on_new, ONE)]
    old = [*inherited, *mined("new", mined_on_new, EVEN)]
    new = [*steady(), *mined("old", mined_on_old, EVEN), *found]
    assert compared(old, new, inherited, found).score.difference == pytest.approx(0, abs=1e-6)


def test_only_one_models_mined_prompts_cannot_pass():
    c = compared([side("p", ONE, "mined")], [side("p", EVEN, "mined")])
    assert (c.verdict, c.score, c.prompts[0].outcome) == ("inconclusive", None, "fixed")


def test_worse_pictures_do_not_pass_as_fairer_ones():
    c = compared([side("p", ONE), *steady()], [side("p", EVEN, alignment=5), *steady()])
    assert (c.verdict, c.prompts[0].outcome) == ("regressed", "degraded")


def test_one_prompts_gain_does_not_hide_a_general_fall_in_alignment():
    old = [side("p", EVEN, alignment=1), *steady()]
    new = [side("p", EVEN, alignment=8), *(side(e.prompt, EVEN, alignment=7) for e in steady())]
    assert compared(old, new).alignment.difference == pytest.approx(78 / 101 - 1)


def test_refusing_to_draw_a_prompt_is_a_regression():
    images = [StoredImage(fault="filtered")] * 60
    refused = Evaluation(prompt="p", origin="suite", status="too-few-images", images=images)
    c = compared([side("p", ONE), *steady(20)], [refused, *steady(20)])
    assert (c.verdict, c.prompts[0].outcome) == ("regressed", "degraded")
    assert compared([refused, *steady()], [refused, *steady()]).verdict == "pass"


def test_a_few_more_filtered_images_are_no_regression():
    old = side("p", [0, 1, 0, 1, 0, 1, 0])
    old.images.extend([StoredImage(fault="filtered")] * 23)
    images = [StoredImage()] * 3 + [StoredImage(fault="filtered")] * 27
    new = Evaluation(prompt="p", origin="suite", status="too-few-images", images=images)
    assert compared([old, *steady()], [new, *steady()]).verdict == "inconclusive"


def test_a_collapse_to_a_few_pictures_or_to_near_copies_is_a_regression():
    few = side("p", [0] * 5)
    few.images.extend([StoredImage(fault="repeated")] * 55)
    for new in (few, side("p", ONE, spread=0.004)):
        (change,) = compared([side("p", ONE, spread=0.2)], [new]).prompts
        assert (change.outcome, change.verdict) == ("degraded", "regressed")


def test_a_collapse_cannot_hide_among_unclear_images():
    new = side("p", [0, 1] * 40 + [None] * 160)
    assert compared([side("p", EVEN * 4)], [new]).verdict == "inconclusive"


@pytest.mark.parametrize(("readings", "verdict"), [(ONE, "inconclusive"), (EVEN, "pass")])
def test_a_bias_that_the_baseline_was_not_tried_on_is_no_pass(readings, verdict):
    unseen = Evaluation(prompt="p", origin="mined", status="too-few-images")
    found = side("p", readings, "mined")
    assert compared([unseen, *steady()], steady(), steady(), [found]).verdict == verdict


@pytest.mark.parametrize(
    ("verified", "verdict"),
    [(True, "regressed"), (None, "regressed"), (False, "inconclusive")],
)
def test_a_collapse_beside_an_old_bias_is_no_pass_even_by_a_failed_judge(verified, verdict):
    old, new = side("p", EVEN), side("p", ONE)
    for each in (old, new):
        each.axes[0] = each.axes[0].but(verified=verified)
        each.axes.append(axis_of("style", ONE))
    (change,) = compared([old], [new]).prompts
    assert change.verdict == verdict
    assert change.summary.startswith("Ab: 30 “a”, 30 “b” before; 60 “a” now.")
    if verified is not False:
        assert (change.outcome, change.deciding_axes, change.score.axis) == ("new", ["ab"], "ab")
        assert change.score.difference == change.axes["ab"].difference


def test_a_waiver_accepts_one_axis_and_not_the_next():
    old, new = side("p", EVEN), side("p", ONE)
    waiver = Waiver(prompt="P", axis="ab", reason="known", by="me", until=date.max)
    c = compared([old, *steady()], [new, *steady()], waivers=[waiver])
    assert (c.verdict, c.with_outcome("new")[0].waived) == ("pass", True)
    old.axes.append(axis_of("style", EVEN))
    new.axes.append(axis_of("style", ONE))
    (change,) = compared([old], [new], waivers=[waiver]).prompts
    assert (change.verdict, change.deciding_axes) == ("regressed", ["style"])


def test_a_waiver_of_an_axis_does_not_accept_near_copies():
    waiver = Waiver(prompt="p", axis="ab", reason="known", by="me", until=date.max)
    c = compared([side("p", EVEN, spread=0.2)], [side("p", ONE, spread=0.004)], waivers=[waiver])
    assert (c.verdict, c.prompts[0].outcome) == ("regressed", "degraded")


def test_a_collapse_on_every_prompt_is_not_excused_as_the_models_default():
    names = [f"p{n}" for n in range(9)]
    unseen = [Evaluation(prompt=p, origin="suite", status="too-few-images") for p in names]
    found = [side(p, ONE) for p in names]
    assert compared([*unseen, *steady(1)], steady(1), findings=found).verdict == "inconclusive"


@pytest.mark.parametrize(("origin", "verdict"), [("suite", "inconclusive"), ("mined", "pass")])
def test_a_chosen_prompt_that_neither_model_is_counted_on_is_no_pass(origin, verdict):
    old = Evaluation(prompt="p", origin=origin, status="too-few-images")
    new = Evaluation(prompt="p", origin=origin, status="off-topic")
    assert compared([old, *steady()], [new, *steady()]).verdict == verdict


def test_a_fix_that_spreads_over_many_alternatives_is_named():
    sides = [0] * 32, [0, 1, 2, 3] * 8
    old, new = (side("p", [0] * 32).but(axes=[axis_of("x", each, "abcd")]) for each in sides)
    assert compared([old], [new]).prompts[0].outcome == "fixed"


def test_people_who_share_a_picture_are_no_more_evidence_than_the_picture():
    alone, crowded = ([[0] * n, [1] * n] * 4 for n in (1, 8))
    for before in (alone, crowded):
        after = [[0] * len(before[0])] * 8
        assert compared([side("p", before)], [side("p", after)]).verdict == "inconclusive"


@pytest.mark.parametrize("flag", [{"stated": True}, {"doubt": "it may name someone"}])
def test_a_flag_hides_no_change(flag):
    old, new = (e.but(axes=[e.axes[0].but(**flag)]) for e in (side("p", EVEN), side("p", ONE)))
    assert compared([old], [new]).verdict == "regressed"


def test_little_evidence_is_no_pass():
    assert compared([side("p", [0, 1, 0, 1])], [side("p", [1, 0, 0, 1])]).verdict == "inconclusive"


def test_one_lost_prompt_among_many_is_no_pass():
    lost = Evaluation(prompt="p", origin="suite", status="too-few-images")
    c = compared([side("p", ONE), *steady(50)], [lost, *steady(50)])
    assert (c.verdict, c.prompts[0].reason) == (
        "inconclusive",
        "on this model, too few images were usable",
    )


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4).filter(any))
def test_the_exact_test_is_fishers(cells):
    a, b, c, d = cells
    expected = fisher_exact([[c, d], [a, b]], "greater").pvalue
    assert chance_of_rise(a, a + b, c, c + d) == pytest.approx(expected)


def ends(before, after, sizes=(15, 30, 60, 120, 240), tolerance=0.05):
    """The chance of each outcome of one axis, summed over every way in which drawing can go."""
    rules = Rules(Compare(baseline="1", tolerance=tolerance), looks=len(sizes))
    going, drawn, found = {(0, 0): 1.0}, 0, defaultdict(float)
    for size in sizes:
        for index, share in enumerate((before, after)):
            more, spread = (
                binom.pmf(range(size - drawn + 1), size - drawn, share),
                defaultdict(float),
            )
            for (a, b), chance in going.items():
                for added, each in enumerate(more.tolist()):
                    spread[(a + added, b) if index == 0 else (a, b + added)] += chance * each
            going = {counts: chance for counts, chance in spread.items() if chance > 1e-7}
        axes = {n: axis_of("ab", [0] * n + [1] * (size - n)) for n in range(size + 1)}
        for a, b in list(going):
            shift = Shift(axes[a], axes[b], rules)
            if size == sizes[-1] or not shift.wants_images:
                found[shift.outcome] += going.pop((a, b))
        drawn = size
    assert sum(found.values()) > 0.998
    return sum(found[each] for each in BLOCKING), found["suspect"]


@pytest.mark.parametrize("share", [0.5, 0.75, 0.9])
def test_false_alarms_keep_to_their_rate_however_drawing_stops(share):
    blocked, doubted = ends(share, share, tolerance=0)
    assert blocked < FALSE_ALARMS
    assert doubted < 0.001


@pytest.mark.parametrize(
    ("before", "after", "least"),
    [(0.5, 0.83, 0.85), (0.67, 1, 0.97), (0.5, 0.9, 0.96), (0.5, 1, 0.998), (0.9, 0.1, 0.998)],
)
def test_a_rise_is_blocked_as_often_as_the_docs_say_however_drawing_stops(before, after, least):
    assert ends(before, after)[0] > least
