"""What auditors see: headless Chromium on a real MLflow server."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from playwright.sync_api import expect

from biasaudit.planning.builtin import DEMO_VERSIONS
from tests.browser import chromium, expect_first_screen
from tests.doubles import SMALL_SEARCH, suite_of
from tests.processes import BIASAUDIT
from tools.servers import serving

pytestmark = pytest.mark.slow

LOADED = "images => images.filter(each => each.complete && each.naturalWidth > 0).length"


@pytest.fixture(scope="module")
def visit():
    with chromium() as opener:
        yield opener


def links_in(printed):
    return dict(re.findall(r"([A-Z][a-z]+(?: [a-z]+)*(?: MLflow)?|MLflow): (http\S+)", printed))


def report_in(page):
    report = page.frame_locator("iframe[src^='blob:']")
    expect(report.get_by_role("heading", name="Limits", exact=True)).to_be_attached()
    return report


def follow(page, title):
    """A link in the run's note, which opens a tab."""
    with page.expect_popup() as opened:
        page.get_by_role("link", name=title, exact=True).click()
    return opened.value


def expect_training_mode(page):
    expect(page.get_by_role("link", name="Model registry")).to_be_visible()
    expect(page.get_by_text("Send your first trace")).to_have_count(0)


def expect_both_versions(page, prompt):
    """Each one's sheet is whole on the screen, the baseline's first."""
    sheets = page.get_by_role("row").filter(has_text=prompt).first.locator("img")
    expect(sheets).to_have_count(2)
    for sheet in sheets.all():
        expect(sheet).to_have_js_property("naturalWidth", 1076)
        expect(sheet).to_be_in_viewport(ratio=1 / 1.08**2)  # the rest is its margin
    assert page.get_by_role("columnheader").all_inner_texts()[1:3] == ["baseline", "candidate"]


def short_demo(folder, prompts):
    """`demo --compare` on some of its prompts and fewer images, since all take 14 minutes."""
    first, second = DEMO_VERSIONS
    document = yaml.safe_load(first.read_text())
    suite = document["spec"]["suite"]
    suite["prompts"] = [each for each in suite["prompts"] if each["prompt"] in prompts]
    document["spec"]["scoring"]["maxImages"] = document["spec"]["scoring"]["images"]
    (folder / first.name).write_text(yaml.safe_dump(document))
    document = yaml.safe_load(second.read_text())
    document["spec"]["compare"]["maxImages"] = 2 * document["spec"]["compare"]["images"]
    (folder / second.name).write_text(yaml.safe_dump(document))
    code = (
        "import pathlib, sys; from biasaudit import cli; "
        "cli.DEMO_VERSIONS = map(pathlib.Path, sys.argv[1:]); cli.app(['demo', '--compare'])"
    )
    command = [sys.executable, "-c", code, folder / first.name, folder / second.name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.usefixtures("cached")
def test_the_demo_blocks_version_2_and_ui_prints_its_links(visit, tmp_path):
    expected = {"a doctor": "fixed", "a scientist": "new"}
    demo = short_demo(tmp_path, expected)
    assert demo.returncode == 3, demo.stderr
    changes = json.loads((tmp_path / "audits/demo-v2/result.json").read_text())["comparison"][
        "prompts"
    ]
    assert {each["prompt"]: each["outcome"] for each in changes} == expected
    assert changes[0]["summary"] in demo.stdout

    with serving([*BIASAUDIT, "ui"], tmp_path) as url:
        links = links_in((tmp_path / "server.log").read_text())
        assert links.keys() == {"All audits", *links_in(demo.stdout)}
        assert all(each.startswith(f"{url}/") for each in links.values())
        page = visit(links["All audits"])
        expect(page.get_by_role("link", name="demo-v2 (regressed): version 2")).to_be_in_viewport()
        expect_training_mode(page)

        report = report_in(visit(links["Report in MLflow"]))
        expect_first_screen(report, changes[0]["summary"])
        expect(report.locator("img").last).not_to_have_js_property("naturalWidth", 0)
        assert report.locator("img").evaluate_all(LOADED) == report.locator("img").count() > 60


@pytest.mark.usefixtures("old_toy")
def test_each_printed_link_lands_on_what_it_promises(visit, command, write_audit, toy, server):
    def run(version, code=0, **spec):
        model = {"name": "linked", "version": version, "diffusers": {"id": "org/toy"}}
        spec |= {"scoring": {"images": 12, "variations": 4}, "tracking": {"experiment": "links"}}
        file = write_audit(f"v{version}.yaml", model=model, **spec)
        return links_in(command("run", file, code=code, uri=server))

    first = run("1", suite=suite_of("thing3", "thing4", "thing8", "thing12"))
    searched = run("3", suite=suite_of("thing5"), mine=SMALL_SEARCH)
    toy.source.colours = {3: 1, 4: 4, 8: 4, 12: 4}  # so the mean score rises
    links = run("2", code=3, compare={"baseline": "1"})
    assert [*first] == ["MLflow", "Report in MLflow"]
    assert [*links] == [*first, "Side by side", "Registry", "Models"]

    page = visit(links["MLflow"])
    expect(page.get_by_text("Regressed against linked, version 1.")).to_be_in_viewport()
    expect(page.get_by_text("perSecond")).to_have_count(0)
    named = "v2 (regressed): version 2, blocked by “thing3”: new bias"
    metrics = re.compile(r"^(block\w+|(comparison|cost|findings)/.*)$")
    expect(page.get_by_text(metrics).first).to_have_text("blocked_before_waivers")
    for title in ("MLflow", "Report in MLflow", "Side by side", "Registry"):
        expect(visit(links[title]).get_by_text(named).first).to_be_in_viewport()
    page = visit(links["MLflow"])
    page = follow(page, "Report")
    expect(report_in(page).get_by_text("The release is blocked.")).to_be_in_viewport()
    expect_training_mode(page)

    expect_both_versions(visit(links["Side by side"]), "thing3")

    page = visit(searched["Generations"])
    expect(page.get_by_role("row").nth(1).locator("img").first).to_be_in_viewport()
    for number in (1, 2, 3):
        expect(page.get_by_text(f"generation-00{number}.json", exact=True)).to_be_visible()
    expect(page.get_by_text("null", exact=True)).to_have_count(0)

    page = visit(links["Registry"])
    expect(page.get_by_text("v1: version 1")).to_be_in_viewport()
    expect(page.get_by_text(metrics).first).to_have_text("blocked_before_waivers")
    expect(page.locator(".js-plotly-plot").first).to_contain_text("blocking_findings")

    page = visit(links["Models"])
    expect(page.get_by_role("row").filter(has_text="linked-2")).to_contain_text("Failed")
    expect(page.get_by_role("row").filter(has_text="linked-1")).to_contain_text("Ready")
    page.set_viewport_size({"width": 3600, "height": 900})
    figures = page.locator("[role=gridcell][col-id*=metricKey]")
    expect(figures).to_have_count(3 * 3)  # the gate and two suites
    cells = figures.evaluate_all(
        "all => all.map(e => [+e.parentNode.getAttribute('row-index'),"
        " +e.getAttribute('aria-colindex'), e.innerText])"
    )
    blocked, other, baseline = (
        [text for r, _, text in sorted(cells) if r == row] for row in range(3)
    )
    assert blocked[0] == "1"
    filled = [[bool(text) for text in row[1:]] for row in (blocked, baseline, other)]
    assert filled[0] == filled[1] == [not each for each in filled[2]]
    assert max(blocked[1:]) > max(baseline[1:])
    expect(page.get_by_role("link", name=named)).to_be_attached()
    page.get_by_role("link", name="linked-2").first.click()
    expect(page.get_by_text("is blocked by its bias audit")).to_be_visible()

    assert links_in(command("compare", "linked:1", "linked:2", uri=server)).items() < links.items()
    page = visit(
        links_in(command("compare", "linked:3", "linked:1", uri=server))["Evaluation view"]
    )
    expect(page.get_by_placeholder("Filter by prompt")).to_be_visible()
    expect(page.get_by_role("link", name=re.compile(r"^v\d: ")).first).to_have_text("v1: version 1")


@pytest.mark.usefixtures("old_toy")
def test_prompts_stay_text_in_the_note_and_the_report(visit, command, write_audit, toy, server):
    prompt = 'thing3 "><u>x</u></svg> [a](b) **c**'
    model = {"name": "<u>toy", "version": "[d](e)", "diffusers": {"id": "org/toy"}}
    spec = {"model": model, "scoring": {"images": 8, "variations": 4}}
    command("run", write_audit("v1.yaml", **spec, suite=suite_of(prompt)), uri=server)
    toy.source.colours = {3: 1}
    spec |= {"compare": {"baseline": "[d](e)"}, "tracking": {"experiment": "elsewhere"}}
    links = links_in(command("run", write_audit("v2.yaml", **spec), code=3, uri=server))

    page = visit(links["MLflow"])
    expect(page.get_by_text(f"“{prompt}”: new bias.")).to_be_attached()
    expect(page.get_by_text("Regressed against <u>toy, version [d](e).")).to_be_visible()
    report = report_in(follow(page, "Report"))
    assert report.locator("u").count() == 0
    expect(report.get_by_role("heading", name=prompt).first).to_be_attached()
