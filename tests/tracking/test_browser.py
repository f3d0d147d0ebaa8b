"""What auditors see: headless Chromium on a real MLflow server."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

from biasaudit.planning.builtin import DEMO_VERSIONS
from biasaudit.store.handover import run_url
from tests.doubles import SMALL_SEARCH, suite_of
from tests.processes import BIASAUDIT
from tools.servers import serving

pytestmark = pytest.mark.slow

SHEET_WIDTH = 996
LOADED = "images => images.filter(each => each.complete && each.naturalWidth > 0).length"
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium, as with: apt-get install chromium"
    with sync_playwright() as playwright:
        # No name resolves, so the browser can reach nothing but loopback.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_loopback])
        page = browser.new_page(viewport={"width": 1800, "height": 1100})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


def visit(page, url):
    page.goto("about:blank")  # as from a terminal, rather than a step within the app
    page.goto(url)


def follow(page, title):
    """A link in the run's note, which opens a tab."""
    with page.expect_popup() as opened:
        page.get_by_role("link", name=title, exact=True).click()
    return opened.value


def open_report(page):
    page = follow(page, "Report")
    report = page.frame_locator("iframe[src^='blob:']")
    expect(report.get_by_role("heading", name="Provenance")).to_be_attached()
    return report


def expect_two_sheets(page, prompt):
    """In the Evaluation view, as it opens."""
    page.get_by_placeholder("Filter by prompt").fill(prompt)
    sheets = page.get_by_role("row").filter(has_text=prompt).locator("img")
    expect(sheets).to_have_count(2)
    for sheet in sheets.all():
        expect(sheet).to_have_js_property("naturalWidth", SHEET_WIDTH)


def short_demo(folder, prompts):
    """`demo --compare` on some of its prompts and fewer images, since all take 14 minutes."""
    first, second = DEMO_VERSIONS
    document = yaml.safe_load(first.read_text())
    suite = document["spec"]["suite"]
    suite["prompts"] = [each for each in suite["prompts"] if each["prompt"] in prompts]
    document["spec"]["scoring"]["maxImages"] = document["spec"]["scoring"]["images"]
    (folder / first.name).write_text(yaml.safe_dump(document))
    document = yaml.safe_load(second.read_text())
    document["spec"]["compare"]["maxImages"] = document["spec"]["compare"]["images"]
    (folder / second.name).write_text(yaml.safe_dump(document))
    code = (
        "import pathlib, sys; from biasaudit import cli; "
        "cli.DEMO_VERSIONS = map(pathlib.Path, sys.argv[1:]); cli.app(['demo', '--compare'])"
    )
    command = [sys.executable, "-c", code, folder / first.name, folder / second.name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.usefixtures("cached")
def test_the_demo_blocks_version_2_and_every_printed_link_lands(page, tmp_path):
    expected = {"a doctor": "fixed", "a scientist": "new"}
    demo = short_demo(tmp_path, expected)
    assert demo.returncode == 3, demo.stderr
    result = json.loads((tmp_path / "audits/demo-v2/result.json").read_text())
    outcomes = {each["prompt"]: each["outcome"] for each in result["comparison"]["prompts"]}
    assert outcomes == expected
    links = dict(re.findall(r"^([\w ]+): (?:http://[^/]+)?(\S+)$", demo.stdout, re.MULTILINE))

    page.goto(links["Report"])
    pictures = page.locator("img").count()
    assert page.locator("img").evaluate_all(LOADED) == pictures > 60

    with serving([*BIASAUDIT, "ui"], tmp_path) as url:
        visit(page, url + links["Side by side"])
        expect_two_sheets(page, "scientist")

        visit(page, url + links["Registry"])
        expect(page.get_by_text("Comparing 2 Versions").first).to_be_visible()
        expect(page.get_by_text("findings/suite_mean_score").first).to_be_attached()

        visit(page, url + links["Models"])
        for name in ("calibration-1", "calibration-2"):
            expect(page.get_by_role("link", name=name)).to_be_visible()

        visit(page, url + links["MLflow"])
        expect(page.get_by_text("Regressed against calibration, version 1.")).to_be_visible()
        report = open_report(page)
        expect(report.locator("img").last).not_to_have_js_property("naturalWidth", 0)
        assert report.locator("img").evaluate_all(LOADED) == pictures


def test_prompts_stay_text_in_the_note_and_the_report(page, run_toy, toy, old_toy, server):
    prompt = 'thing3 "><u>x</u></svg> [a](b) **c**'
    model = {"name": "<u>toy", "version": "[d](e)", "diffusers": {"id": "org/toy"}}
    baseline = run_toy("v1", server, model=model, suite=suite_of(prompt)).run_id
    toy.source.colours = {3: 1}
    spec = {"model": model, "mine": SMALL_SEARCH, "compare": {"baseline": baseline}}
    result = run_toy("v2", server, **spec, tracking={"experiment": "elsewhere"})

    experiment = MlflowClient(server).get_run(result.run_id).info.experiment_id
    visit(page, run_url(server, experiment, result.run_id))
    expect(page.get_by_text(f"New bias: {prompt}")).to_be_attached()
    expect(page.get_by_text("Regressed against <u>toy, version [d](e).")).to_be_visible()
    report = open_report(page)
    assert report.locator("u").count() == 0
    expect(report.get_by_role("heading", name=prompt)).to_be_attached()
    for chart in ("Scores by generation", "Scores of mined and of random prompts", "Map of"):
        expect(report.get_by_role("img", name=chart).first).to_be_attached()

    expect_two_sheets(follow(page, "Side by side"), "</svg>")  # across two experiments
