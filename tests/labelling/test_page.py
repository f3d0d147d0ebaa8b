"""The labelling page in Chromium, served by the command's own process, with a real MLflow."""

import re
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

import biasaudit
from tests.browser import chromium
from tests.labelled import write_table
from tests.processes import BIASAUDIT
from tools.servers import free_port

pytestmark = pytest.mark.slow
MARKUP = "a nurse <img src=x onerror=document.title='run'>"


@pytest.fixture
def visit():
    with chromium() as visit:
        yield visit


@pytest.fixture
def serve(server):
    """Starts the command, always on the same port, and gives its process and its address."""
    port = str(free_port())
    with ExitStack() as stack:

        def start(run):
            arguments = ["label", run, "--by", "QA", "--port", port, "--tracking-uri", server]
            process = subprocess.Popen([*BIASAUDIT, *arguments], stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, re.search(r"http://\S+", process.stdout.readline())[0]

        yield start


def test_correcting_and_undoing_by_key_and_by_click(audit, server, serve, visit):
    Path("images").mkdir()
    rows = [(f"a/{n:02}.png", MARKUP) for n in range(40)]
    write_table("images/metadata.csv", rows, ("file_name", "prompt"))
    audit(uri=server, drawn={"folder": "a"})
    page = visit(serve("out")[1])
    sentence = page.locator("#sentence")
    expect(page.locator("#prompt")).to_have_text(f"“{MARKUP}”: gender")
    expect(sentence).to_contain_text("40 women: skewed")
    assert page.title() != "run"

    second = page.locator("figcaption").nth(1).inner_text()
    for key in ("ArrowRight", "2"):
        page.keyboard.press(key)
    expect(sentence).to_contain_text("39 women, 1 man")
    expect(page.locator("section").nth(1).locator("figcaption")).to_have_text(
        f"{second}QA: men. Judge: women."
    )
    page.locator("figure").first.get_by_label("out of the count").click()
    expect(page.get_by_text("Not counted, taken out by a person: 1")).to_be_visible()

    page.locator("figure img").first.click()
    expect(page.locator("#large-image")).not_to_have_js_property("naturalWidth", 0)
    page.keyboard.press("u")
    expect(sentence).to_contain_text("37 women, 1 man, 1 unclear")
    for key in ("Escape", "z", "z", "z"):
        page.keyboard.press(key)
    expect(sentence).to_contain_text("40 women: skewed")
    expect(page.locator("#large")).to_be_hidden()


@pytest.mark.parametrize("by_run_id", [False, True])
def test_verifying_outlives_a_kill_and_changes_the_verdict(audit, server, serve, visit, by_run_id):
    audit(uri=server)
    run_id = biasaudit.load("out").run_id
    process, url = serve(run := run_id if by_run_id else "out")
    page = visit(url)
    page.get_by_role("button", name="Verify").click()

    def answer(numbers):
        for number in numbers:
            expect(page.locator("#sentence")).to_contain_text(f"Image {number} of")
            expect(page.locator("#asked")).not_to_have_js_property("naturalWidth", 0)
            assert "women" not in page.locator("body").inner_text()
            page.keyboard.press("12"[number % 2])

    answer(range(1, 9))
    expect(page.locator("#sentence")).to_contain_text("Image 9 of 20")
    page.keyboard.press("z")
    expect(page.locator("#sentence")).to_contain_text("Image 8 of 20")
    process.kill()
    process.wait()
    page.keyboard.press("z")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")

    process, _ = serve(run)
    page.reload()
    answer(range(8, 21))
    expect(page.get_by_text("That is enough: you have checked 20 of 40.")).to_be_visible()
    expect(page.locator("#written")).to_contain_text("not yet in the report")
    if by_run_id:
        page.keyboard.press("r")
        expect(page.locator("#verdict")).to_contain_text("Pass. The verdict changed from")
    process.send_signal(signal.SIGINT)
    assert "to pass" in process.communicate()[0]
    assert process.returncode == 0

    mlflow = MlflowClient(server, server)
    tags = mlflow.get_run(run_id).data.tags
    assert (tags["biasaudit.verdict"], tags["biasaudit.verdict_before"]) == ("pass", "regressed")
    report = visit(Path(mlflow.download_artifacts(run_id, "report.html", ".")).absolute().as_uri())
    expect(report.locator(".verdict")).to_contain_text(re.compile("Pass.*to pass.*by QA", re.S))
    expect(report.get_by_text("From a random sample of 20 of the 40 images")).to_be_visible()
