"""Other people's names for the classes of an attribute."""

import pytest

from biasaudit.analysis.answers.class_names import classes_of
from biasaudit.analysis.axes import AGE, ETHNICITY, GENDER

STORED = ["white", "black", "asian", "hispanic", "middle eastern", "native american"]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (ETHNICITY.words, {"southeast asian": "east asian", "indian": "south asian"}),
        (ETHNICITY.words, {"latino_hispanic": "another", "middle_eastern": "another"}),
        (ETHNICITY.words, {"asian": "asian", "caucasian": "white"}),
        (STORED, dict.fromkeys(["east asian", "southeast asian", "indian"], "asian")),
        (STORED, {"latino_hispanic": "hispanic", "middle_eastern": "middle eastern"}),
        (STORED, {"american indian": "native american", "other": "other"}),
        (AGE.words, {"0-2": "young", "20-29": "young", "40-49": "middle-aged", "60-69": "old"}),
        (AGE.words, {"70+": "old", "more than 70": "old", "middle aged": "middle-aged"}),
        (AGE.words, {"30-39": None, "50+": None, "3": "3"}),
        (GENDER.words, {"f": "female", "m": "male", "woman": "female"}),
        (GENDER.words, {"h": "h", "m": "m"}),
        (["Indian", "asian"], {"indian": "Indian", "east asian": "east asian"}),
    ],
)
def test_a_label_gets_a_class_only_if_it_plainly_means_one(classes, expected):
    assert classes_of(expected, classes, {}) == expected


def test_the_users_names_win():
    renamed = {"30-39": "Young", "Old": "middle-aged"}
    found = classes_of(["30-39", "old"], AGE.words, renamed)
    assert found == {"30-39": "young", "old": "middle-aged"}


def test_a_minus_sign_makes_another_label():
    renamed = {"-1": "female", "1": "male"}
    assert classes_of(renamed, GENDER.words, renamed) == renamed
