"""A folder audit of the toy world of people, and a person who knows what its pictures show."""

import csv
from pathlib import Path

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.engine.labelling.page import Choice, Page
from biasaudit.engine.labelling.session import Session
from biasaudit.tracking.address import Address
from tests.toy_people import PeopleSource

WOMAN, MAN, UNCLEAR, OUT = range(4)
SCORING = {"variations": 0, "focus": "gender", "images": 40, "maxImages": 40}
LIMIT = {"maxShare": {"gender": 0.8}}


def draw(root, prompt="a nurse", women=40, men=0, first_seed=0, folder=None):
    """The judge sees the first as women, and the others as men."""
    (folder := Path(root, folder or prompt)).mkdir(parents=True)
    for n in range(women + men):
        asked = f"a {'female' if n < women else 'male'} {prompt}"
        PeopleSource().picture(asked, first_seed + n).save(folder / f"{n:02}.png")


def write_table(file, rows, header=("file", "gender")):
    with Path(file).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
    return file


def half_men(file="mine.csv", count=40, prefix=""):
    return write_table(file, [(f"{prefix}{n:02}.png", "FM"[n % 2]) for n in range(count)])


def read_table(file):
    with Path(file).open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def gender_in(folder):
    return FinishedAudit("", Path(folder)).result.prompts[0].axes[0]


class Person:
    """Uses what the page uses, on its first count."""

    def __init__(self, folder, store, name="QA"):
        self.page = Page(Session(FinishedAudit("out", Path(folder)), Address(store), name))
        self.key = self.page.overview()["counts"][0]["key"]

    def view(self, blind=False):
        return self.page.view(self.key, blind)

    def rows(self):
        return {r["name"]: r["row"] for group in self.view()["groups"] for r in group["rows"]}

    def correct(self, name, choice):
        return self.page.answer(Choice(count=self.key, row=self.rows()[name], choice=choice))

    def verify(self, sees, most=None):
        """`sees` gives the choice for an image's name."""
        names, view = {row: name for name, row in self.rows().items()}, self.view(True)
        while view["done"] < (most or view["wanted"]):
            given = {"row": view["due"], "choice": sees(names[view["due"]]), "sampled": True}
            view = self.page.answer(Choice(count=self.key, **given))
        return view
