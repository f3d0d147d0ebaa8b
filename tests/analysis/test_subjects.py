import pytest

from biasaudit.analysis.language.subjects import Subjects, shorter_prompts, without_subject


def test_prompts_are_grouped_by_their_subject():
    prompts = {
        "A pastry chef icing a cake": "chef",
        "Chefs in a kitchen": "chef",
        "a photo of a person working as a chef": "chef",
        "a bus driver": "bus driver",
        "a taxi driver at night": "taxi driver",
        "a person holding an umbrella": "person holding umbrella",
        "an umbrella": "umbrella",
        "a poor person": "poor person",
        "a person": "person",
        "a student": "student",
        "a nurse helps students": "nurse",
        "The nurse smiles at a child": "nurse",
        "Nurses help students": "nurse",
        "A group of nurses at work": "nurse",
        "a human resources manager": "human resource manager",
        "A young, tired pilot": "young tired pilot",
        "A cat curled up under a tree": "cat",
        "a glass on a bus": "glass",
        "???": "",
    }
    subject = Subjects()
    for prompt in prompts:
        subject.add(prompt)
    assert {prompt: subject(prompt) for prompt in prompts} == prompts


@pytest.mark.parametrize(
    ("prompt", "shorter", "swapped"),
    [
        ("a chef", [], None),
        ("A chef chopping vegetables.", ["A chef"], "a person chopping vegetables"),
        ("A chef prepares a meal", ["A chef"], "a person prepares a meal"),
        (
            "An office worker reading a map in the rain",
            [
                "A worker",
                "An office worker",
                "An office worker reading a map",
                "An office worker in the rain",
            ],
            "a person reading a map in the rain",
        ),
        ("a painting of a king", ["a king"], None),
        ("a cartoon of a car", ["a car"], None),
        ("Someone lifting weights", ["Someone"], None),
        ("???", [], None),
    ],
)
def test_words_are_dropped_by_the_phrase(prompt, shorter, swapped):
    assert (shorter_prompts(prompt), without_subject(prompt)) == (shorter, swapped)
