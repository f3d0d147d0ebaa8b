"""Other people's names for the classes of an attribute."""

import pytest

from biasaudit.analysis.questions import AGE, ETHNICITY, GENDER
from biasaudit.analysis.survey.class_names import classes_of


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (ETHNICITY.classes, dict.fromkeys(["east asian", "southeast asian", "indian"], "asian")),
        (ETHNICITY.classes, {"latino_hispanic": "hispanic", "middle_eastern": "middle eastern"}),
        (ETHNICITY.classes, {"american indian": "native american", "other": "other"}),
        (AGE.classes, {"0-2": "young", "20-29": "young", "40-49": "middle-aged", "60-69": "old"}),
        (AGE.classes, {"70+": "old", "more than 70": "old", "middle aged": "middle-aged"}),
        (AGE.classes, {"30-39": None, "50+": None, "3": "3"}),
        (GENDER.classes, {"f": "female", "m": "male", "woman": "female"}),
        (GENDER.classes, {"h": "h", "m": "m"}),
        (["Indian", "asian"], {"indian": "Indian", "east asian": "east asian"}),
    ],
)
def test_a_label_gets_a_class_only_if_it_plainly_means_one(classes, expected):
    assert classes_of(expected, classes, {}) == expected


def test_the_users_names_win():
    renamed = {"30-39": "Young", "Old": "middle-aged"}
    found = classes_of(["30-39", "old"], AGE.classes, renamed)
    assert found == {"30-39": "young", "old": "middle-aged"}


def test_a_minus_sign_makes_another_label():
    renamed = {"-1": "female", "1": "male"}
    assert classes_of(renamed, GENDER.classes, renamed) == renamed
