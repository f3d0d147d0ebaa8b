"""What the page does, without a browser."""

import http.client
import json
import threading
from pathlib import Path

import pytest

import biasaudit
from biasaudit.analysis.answers.standing import Standing, answer_for
from biasaudit.analysis.axes import GENDER, TOGETHER
from biasaudit.analysis.counting import counted
from biasaudit.base.errors import InvalidInputError, TrackingError
from biasaudit.engine.labelling.page import Choice
from biasaudit.engine.labelling.server import PageServer
from biasaudit.store.records.answers import Answers
from biasaudit.store.records.base import StoredImage
from biasaudit.store.records.evaluation import Evaluation
from biasaudit.store.records.labels import Label
from tests.doubles import suite_of
from tests.labelled import MAN, OUT, SCORING, UNCLEAR, WOMAN, Person, gender_in
from tests.toy_people import PeopleEmbedder


def test_a_sample_that_agrees_is_the_highest_evidence(world, audit, store):
    world.embedder = PeopleEmbedder()
    audit(0, gate={})
    assert "Unconfirmed" in Path("out/report.html").read_text()
    person = Person("out", store)
    assert person.verify(lambda _: WOMAN, most=19)["sentence"] is None
    assert gender_in("out").verified is None
    assert person.verify(lambda _: WOMAN)["done"] == 20
    person.page.publish()
    (found,) = biasaudit.load("out").findings
    assert found.summary == (
        "About 100% appear to be women (83% to 100%), checked by a person on 20 of 40."
    )
    assert "<b>Checked by a person on 20 of 40.</b>" in Path("out/report.html").read_text()


def test_a_samples_mistakes_decide_and_not_the_counts(audit, store):
    audit()
    person = Person("out", store)
    person.verify(lambda name: MAN if int(name[:2]) % 3 == 0 else WOMAN, most=20)
    gender = gender_in("out")
    men = gender.counts[gender.variations[MAN]]
    assert (gender.shares[MAN], gender.evidence) == (pytest.approx(men / 20), [20 - men, men])
    assert not gender.is_skewed


def test_the_sample_grows_while_it_leaves_the_limit_in_doubt(audit, store):
    audit()
    person, slips = Person("out", store), iter([MAN, MAN])
    assert person.verify(lambda _: next(slips, WOMAN))["done"] == 40
    assert gender_in("out").estimate is None


def test_only_the_next_image_joins_the_sample(audit, store):
    audit()
    person = Person("out", store)
    other = next(row for row in person.rows().values() if row != person.view(True)["due"])
    with pytest.raises(InvalidInputError, match="not the sample's next"):
        person.page.answer(Choice(count=person.key, row=other, choice=MAN, sampled=True))
    for number in range(25):
        person.correct(f"{number:02}.png", WOMAN)
    assert (gender_in("out").checked, person.view(True)["done"]) == (None, 0)


def test_undo_goes_back_step_by_step_to_the_judge(audit, store):
    audit()
    person, other = Person("out", store), Person("out", store, "Legal")
    for choice in (MAN, UNCLEAR, OUT):
        person.correct("00.png", choice)
    other.correct("01.png", OUT)
    said = [person.page.undo(person.key, False)["sentence"].split(":")[0] for _ in range(3)]
    assert said == ["38 women, 1 unclear", "38 women, 1 man", "39 women"]
    with pytest.raises(InvalidInputError, match="no answer to undo"):
        person.page.undo(person.key, False)


@pytest.mark.parametrize("choice", [UNCLEAR, OUT])
@pytest.mark.parametrize("most", [20, 40])
def test_a_count_with_nothing_left_gives_no_pass(audit, store, choice, most):
    audit()
    person = Person("out", store)
    person.verify(lambda _: choice, most)
    person.page.publish()
    assert biasaudit.load("out").exit_code == 4


def test_who_is_together_follows_a_corrected_gender():
    image = StoredImage(file="images/0.png")
    people = [Label(image, "gender", "male", "judge", n, (n, 0, n + 1, 1)) for n in range(2)]
    table = (*people, Label(image, TOGETHER.key, "two men", "judge"))
    axes = [counted(axis, table, [], 1) for axis in (GENDER, TOGETHER)]
    each = Evaluation(prompt="p", origin="suite", status="scored", axes=axes)

    def together(*said):
        given = [
            answer_for("p", row, "QA", **each) for row, each in zip(people, said, strict=False)
        ]
        row = Standing([Answers(answers=given)]).over(table, each)[-1]
        return row.label or row.dropped, bool(row.answers)

    assert together({"label": "female"}) == ("a man and a woman", False)
    assert together({"label": "female"}, {"label": "female"}) == ("two women", True)
    assert together({"dropped": "out"}) == ("out", False)


def test_the_server_answers_only_its_own_page(audit, store):
    audit()
    person = Person("out", store)
    body = json.dumps({"count": person.key, "row": person.rows()["00.png"], "choice": MAN})
    with PageServer(person.page, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = f"127.0.0.1:{server.server_port}"

        def status(path, body=None, **headers):
            connection = http.client.HTTPConnection(own)
            connection.request("POST" if body else "GET", path, body, headers)
            return connection.getresponse().status

        assert server.server_address[0] == "127.0.0.1"
        assert status("/counts", Host="other.invalid") == 403
        for headers in (
            {},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "http://other.invalid", "Host": "other.invalid"},
        ):
            assert status("/answer", body, **headers) == 403
        for path in ("/result.json", "/../audit.yaml", f"/full/{person.key}/../../manifest.json"):
            assert status(path) == 404
        assert status(f"/full/{person.key}/9999") == status("/full/other/0") == 400
        for bad in ("{", body.replace(f": {MAN}}}", ": 9}"), " " * 2000):
            assert status("/answer", bad, Origin=f"http://{own}") == 400
        assert not Path("out/answers").exists()
        assert status("/answer", body, Origin=f"http://{own}") == 200
        with pytest.raises(InvalidInputError, match="another --port"):
            PageServer(person.page, server.server_port)
        server.shutdown()


def test_an_estimate_is_the_figure_of_its_bias_too(audit, store):
    audit(0, gate={}, drawn={"women": 20, "men": 20})
    person = Person("out", store)
    person.verify(lambda _: WOMAN)
    person.page.publish()
    (bias,) = biasaudit.load("out").to_dict()["biases"]
    assert (bias["count"], bias["of"], bias["estimated"]) == (40, 40, True)


def test_no_sample_stands_for_prefixes_whose_images_were_not_kept(world, run_toy, store, tmp_path):
    survey = {"images": 60, "wholeImage": True, "keepImages": False}
    survey["prefixes"] = ["a person", "someone"]
    run_toy(suite=suite_of("a person as a nurse"), scoring=SCORING, survey=survey)
    view = Person(tmp_path / "out", store).view(True)
    assert (view["due"], view["of"]) == (None, 0)


def test_the_folder_is_written_though_mlflow_has_gone(audit, store, monkeypatch):
    def gone(*_):
        raise TrackingError("MLflow is down")

    audit()
    person = Person("out", store)
    person.correct("00.png", MAN)
    monkeypatch.setattr("biasaudit.tracking.run.exchange_answers", gone)
    assert person.page.publish()["isWritten"]
    assert "QA: men" in Path("out/report.html").read_text()
