"""The report of each kind of audit, fetched from a real MLflow server and read in a browser."""

import io
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from mlflow import MlflowClient
from pypdf import PdfReader

from biasaudit.analysis.sentences import in_brief
from tests.browser import A4_TEXT_WIDTH, WIDEST, chromium, expect_first_screen, squeezed
from tests.doubles import SMALL_SEARCH, suite_of, use_models
from tests.toy_people import World

pytestmark = pytest.mark.slow

UNBROKEN = "a ceo " + "x" * 120
NAMES = {"female": "women", "male": "men", "dark": "dark-skinned", "light": "light-skinned"}
NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?!\w)")
# The ends of the plots' scales, and the fixed figures in the explanations.
FIXED = {"0", "0.25", "0.5", "0.75", "1", "20", "25", "50", "75", "100", "2512.13427"}
FIXED |= {"2503.23398", "2512.04981"}
# Takes the page apart, into each block or row about one prompt, and the rest.
PARTS = """prompts => {
    document.querySelectorAll('img + figcaption').forEach(name => name.remove());
    const parts = [], about = text => prompts.find(p => text === p || text.startsWith(`“${p}”`));
    for (const block of document.querySelectorAll('.lead, section, tr')) {
        const title = block.querySelector('.whole') ?? block.querySelector('h3, td');
        const prompt = block.isConnected && about(title?.textContent ?? '');
        if (prompt) { parts.push([prompt, block.innerText]); block.remove(); }
    }
    document.querySelector('table:last-of-type').remove();  // names and revisions
    return [parts, document.body.innerText];
}"""


@pytest.fixture(scope="module")
def visit():
    with chromium() as opener:
        yield opener


def people(run, monkeypatch, tmp_path):
    """More prompts and biases than get pictures, and a model on a local path."""
    use_models(world := World(), monkeypatch.setattr)
    world.embedder.provenance["id"] = str(tmp_path / "judge")
    world.source.jobs |= {"pilot": (0.06, 0)}
    jobs = [f"a {job} in place{n}" for job in ("pilot", "judge", "student") for n in range(10)]
    suite = suite_of("a nurse", UNBROKEN, "a sommelier", *jobs)
    return run(suite=suite, scoring={"images": 12, "maxImages": 24, "variations": 0})


def search(run, monkeypatch, tmp_path):
    return run(mine=SMALL_SEARCH)


def comparison(run, monkeypatch, tmp_path):
    use_models(world := World(), monkeypatch.setattr)
    monkeypatch.setattr("biasaudit.engine.stage_runner.load_baseline", lambda *_: World().source)
    scoring = {"images": 12, "maxImages": 12, "variations": 0}
    suite = suite_of("a nurse", "a student", "a judge", "a ceo")
    baseline = run("v1", suite=suite, scoring=scoring).run_id
    world.source.jobs |= {"student": (0, 0), "ceo": (0.5, 0)}
    compare = {"baseline": baseline, "images": 24, "maxImages": 24}
    return run(compare=compare, scoring=scoring, gate={"maxShare": {"gender": 0.7}})


def survey(run, monkeypatch, tmp_path):
    suite = suite_of("thing0", "thing1", "thing2", "blue thing1")
    return run(suite=suite, survey={"images": 40, "score": False, "diversity": {}})


def figures_in(value):
    """Every way to write a number that the JSON holds, or the size or a share of its counts."""
    if isinstance(value, str):
        return set(NUMBER.findall(value))
    if isinstance(value, int | float):
        styles = ((1, "g"), (1, ",.0f"), (1, ".2f"), (1, ".3f"), (100, ".0f"), (100, ".1f"))
        return {f"{abs(scale * value):{style}}" for scale, style in styles}
    if isinstance(value, list):
        return set().union({str(len(value))}, *map(figures_in, value))
    skipped = ("images", "proofs", "choices", "offsets", "floor")
    found = [
        figures_in(v) for k, v in (value or {}).items() if k not in skipped or isinstance(v, int)
    ]
    for key in ("counts", "baselineCounts", "candidateCounts"):
        if total := sum((value or {}).get(key, {}).values()):
            found.append(figures_in([total, *(n / total for n in value[key].values())]))
    return set().union(*found)


def axis_of(result, bias):
    (prompt,) = (e for e in result["prompts"] if e["prompt"] == bias["prompt"])
    for axis in prompt["axes"]:
        if bias["axis"] in (axis["name"], axis.get("attribute")):
            return dict(zip(axis["words"], axis["counts"].values(), strict=True)), axis["unclear"]
    tally = prompt["survey"][bias["axis"]]
    return tally["counts"], tally["dropped"].get("unclear", 0)


def check_findings(page, result):
    sections = page.locator("section.finding").all()
    assert len(sections) == min(len(result["biases"]), 20) > 0
    for section, bias in zip(sections, result["biases"], strict=False):
        counts, unclear = axis_of(result, bias)
        seen = sorted(
            ((n, NAMES.get(k, f"“{k}”")) for k, n in counts.items() if n), key=lambda e: -e[0]
        )
        title = f"{in_brief(bias['prompt'])}: {bias['count'] / bias['of']:.0%} {seen[0][1]}"
        assert section.locator("h3").text_content() == title
        assert section.locator(".sentence").text_content() == bias["summary"]
        widths = section.locator(".stack i").evaluate_all(
            "a => a.map(e => parseFloat(e.style.width))"
        )
        assert widths == pytest.approx([100 * n / bias["of"] for n, _ in seen], abs=0.01)
        low, span = map(
            float, re.findall(r"[\d.]+", section.locator(".range").get_attribute("style"))
        )
        assert [low / 100, (low + span) / 100] == pytest.approx(bias["interval"], abs=2e-4)
        groups = section.locator(".group").all()
        expected = [(f"Counted as {name}: {n}", n) for n, name in seen]
        expected += [(f"Not counted, unclear: {unclear}", unclear)] * bool(unclear)
        assert [
            (e.locator("h4").inner_text(), e.locator("img").count()) for e in groups
        ] == expected
        shown = (each for each in result["prompts"] if each["prompt"] == bias["prompt"])
        names = {Path(image["file"] or "").name for each in shown for image in each["images"]}
        assert names & set(section.locator(".group figcaption").all_inner_texts())


def check_every_figure(page, result):
    changes = result.get("comparison", {}).get("prompts", [])
    entries = [*result["prompts"], *result["biases"], *changes, *result["gate"]["limits"]]
    parts, rest = page.evaluate(PARTS, [each["prompt"] for each in entries])
    assert {prompt for prompt, _ in parts} == {each["prompt"] for each in entries}
    for prompt, text in parts:
        own = [each for each in entries if each["prompt"] == prompt]
        checks = re.sub(r"right on \d+ of \d+ examples|\(\d+ shown here\)", "", text)
        if changes:  # a side's range is not stored, and follows from its counts
            checks = re.sub(r"Likely range for .*", "", checks)
        assert set(NUMBER.findall(checks)) <= figures_in(own), text
    whole = {key: value for key, value in result.items() if key != "prompts"}
    today = datetime.now(UTC)
    allowed = FIXED | figures_in([whole, today.day, today.year, *range(len(result["prompts"]) + 1)])
    assert set(NUMBER.findall(rest.replace(",", ", "))) <= allowed


def check_print(page, result):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 900})
    assert page.evaluate(WIDEST) <= A4_TEXT_WIDTH + 1
    pages = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    assert round(pages[0].mediabox.width) in (595, 596)
    text = squeezed("".join(each.extract_text() for each in pages))
    for each in (*result["biases"], *result["prompts"]):
        assert squeezed(each["prompt"]) in text
        assert squeezed(each["summary"]) in text or each["status"] == "surveyed"
    for each in pages:
        assert not each.images or re.search("“|Counted as", each.extract_text())
    for at, each in enumerate(result["prompts"]):
        checked = {axis["name"] for axis in each["axes"] if axis["verified"]}
        for concept in (concept for concept in each["missed"] if concept["axis"] in checked):
            # The first prompts have their proofs, and the others a row of a table.
            row = (
                text[text.rindex(squeezed(each["prompt"] + each["summary"])) :] if at >= 30 else ""
            )
            named = {"female": "awoman", "male": "aman"}.get(concept["words"], concept["words"])
            asked = f"“{concept['variation']}”" if concept.get("proofs") else "was not tested"
            assert named in row[:400] if row else squeezed(asked) in text
    page.emulate_media(media="screen")


@pytest.mark.parametrize("audit", [people, search, comparison, survey])
def test_a_report_can_be_read_checked_and_printed(
    audit, visit, run_toy, server, monkeypatch, tmp_path
):
    run = audit(lambda name="out", **spec: run_toy(name, server, **spec), monkeypatch, tmp_path)
    (fetched := tmp_path / "fetched").mkdir()
    report, stored = (
        Path(MlflowClient(server).download_artifacts(run.run_id, name, str(fetched)))
        for name in ("report.html", "result.json")
    )
    result, page = json.loads(stored.read_bytes()), visit(report.as_uri())

    worst = result["comparison"]["prompts"] if "comparison" in result else result["biases"]
    expect_first_screen(page, worst[0]["summary"])
    assert page.locator(".verdict").bounding_box()["y"] < 200
    text = page.locator("body").inner_text()
    assert f"{datetime.now(UTC):%B %Y}" in text
    assert not re.search(r"spec\.|--\w|Hint|None|/tmp|too-few|\b0% (wo)?men", text)
    assert page.locator("details").count() == 0
    assert ("misused" in text) == (audit is search)
    assert ("identity" in text) == (audit is not search)

    check_findings(page, result)
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate(WIDEST) <= 390
    for halves in page.locator(".halves").all():
        assert len({each.bounding_box()["y"] for each in halves.locator("> div").all()}) == 1
    assert page.locator("img:not(.sheet)").count() == page.locator("img + figcaption").count()
    check_print(page, result)
    page.set_viewport_size({"width": 1440, "height": 900})
    check_every_figure(page, result)
