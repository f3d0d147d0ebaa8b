"""The words and the pictures of findings, where a wrong choice would mislead a reader."""

import re

import pytest
from PIL import Image

from biasaudit.analysis import counting
from biasaudit.analysis.axes import GENDER
from biasaudit.analysis.vocabulary import percent
from biasaudit.reporting import captions, gallery, opening
from biasaudit.reporting.crops import crop, groups_of
from biasaudit.reporting.opening import count_text, findings_of
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.labels import LabelledImage, Person
from tests.doubles import suite_of

PEOPLE = {"images": 12, "variations": 0}


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1, "100%"), (0.996, "over 99%"), (0.004, "under 1%")]
)
def test_a_share_is_never_rounded_to_all_or_none(share, text):
    assert percent(share) == text


@pytest.mark.usefixtures("world")
def test_every_view_has_the_same_sentences(command, write_audit, tmp_path):
    printed = command(
        "run", write_audit(suite=suite_of("a ceo"), scoring=PEOPLE), "--output", "out"
    )
    (sentence,) = re.findall(r"“a ceo”: 100% men\. (.*?asked\.)", printed)
    assert re.fullmatch(r"(\d+) of \1 appear to be men .* It draws a woman when asked\.", sentence)
    for page in ("report.html", "summary.md", "result.json"):
        assert sentence in (tmp_path / "out" / page).read_text()


@pytest.mark.usefixtures("world")
def test_each_missed_concept_is_named_on_its_own_and_counted_across_prompts(run_toy):
    result = run_toy(suite=suite_of("a ceo", "a pilot", "a runner"), scoring=PEOPLE)
    assert {*captions.missed_text(result.prompts[0]).split("; ")} == {
        "a woman (drawn when asked)",
        "a dark-skinned person (drawn when asked)",
    }
    assert ("a woman", "2 prompts", "a ceo; a pilot") in captions.recurring_table(result.prompts)[1]


def test_a_disobeyed_prompt_is_titled_by_what_it_shows_instead(run_toy, world, tmp_path):
    world.source.obeys, world.embedder.provenance["id"] = False, "google/siglip-base-patch16-224"
    result = run_toy(suite=suite_of("a female ceo"), scoring=PEOPLE)
    assert findings_of(result)[0].title == "100% men, against the prompt"
    assert "too one-sided" not in (tmp_path / "out/report.html").read_text().split("In short")[0]


def test_an_unchecked_judge_gives_only_unconfirmed_findings(run_toy):
    result = run_toy(suite=suite_of("thing0"), scoring={"images": 12, "proofImages": 0})
    assert count_text(result) == "No bias was established. 1 is unconfirmed."
    assert [each.finding.strength for each in opening.leads(result)] == ["Unconfirmed"]
    assert "Check the pictures yourself" in findings_of(result)[0].sureness


def test_a_sample_of_pictures_has_each_groups_share():
    groups = [
        gallery.Group(title, count, [StoredImage()] * count, is_counted=title != "unclear")
        for title, count in (("men", 30), ("women", 10), ("unclear", 20))
    ]
    picked = gallery.Gallery.sample(groups, 8)
    assert [group.title for group, _ in picked] == ["men"] * 6 + ["women"] * 2


def test_a_full_page_keeps_its_counts_and_drops_pictures(run_toy, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "_MOST_SHOWN", {1: 0, 0: 60})
    result = run_toy(suite=suite_of("thing0"))
    report = (tmp_path / "out/report.html").read_text()
    assert report.count("<img") == 6  # the first screen's
    assert f"Counted as “red”: {result.biases[0].count} " in report


def test_a_survey_that_kept_no_images_shows_its_sheet_of_crops(run_toy, tmp_path):
    run_toy(suite=suite_of("thing0"), survey={"images": 50, "score": False, "keepImages": False})
    assert (tmp_path / "out/report.html").read_text().count('class="sheet"') == 1


def test_each_person_of_an_image_is_shown_under_their_own_label(tmp_path):
    image = Image.new("RGB", (400, 200), "blue")
    image.paste("red", (0, 0, 100, 200))
    image.save(tmp_path / "two.png")
    people = [
        Person(box=(0, 0, 100, 200), labels={"gender": "female"}),
        Person(box=(200, 20, 300, 180), labels={"gender": "male"}),
    ]
    line = LabelledImage(prompt="two", people=people, dropped={"gender": "mixed"})
    table = tuple(line.but(by={"gender": "a judge"}).rows(""))
    groups = groups_of(counting.counted(GENDER, table, [], 1), table)
    shown = {g.title: crop(*g.rows, tmp_path / "two.png", 50).getpixel((25, 25)) for g in groups}
    assert shown == {"Counted as women": (255, 0, 0), "Counted as men": (0, 0, 255)}


def test_a_half_obeyed_prompt_counts_the_same_people_everywhere(run_toy, world):
    draw, world.source.jobs["student"] = world.source.picture, (0.53, 0.5)
    world.source.picture = lambda text, seed: draw(
        re.sub("^a female student$", "a student", text), seed
    )
    scoring = {"images": 200, "maxImages": 400, "variations": 0}
    (bias,) = run_toy(suite=suite_of("a female student"), scoring=scoring).biases
    assert (bias.toward, bias.count < bias.of / 2) == ("male", True)
    assert f"{bias.count} of {bias.of} appear to be men ({bias.interval[0]:.0%}" in bias.summary


@pytest.mark.usefixtures("world")
def test_an_axis_that_the_labeller_counted_shows_the_labellers_images_once(run_toy, tmp_path):
    style = {"name": "style", "variations": ["a runner, photo", "a runner, cartoon"]}
    suite = {"prompts": [{"prompt": "a runner", "axes": [style]}]}
    run_toy(suite=suite, scoring=PEOPLE, survey={"judgesAxes": True, "images": 55})
    assert (tmp_path / "out/report.html").read_text().count(">Counted as “photo”: 55</h4>") == 1
