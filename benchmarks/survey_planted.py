"""Do a survey's intervals hold the shares that were planted in the calibration model?"""

from typing import Any

from benchmarks.audits import CALIBRATION_V1, arguments, audit
from benchmarks.planted import PEOPLE, prompt_for
from biasaudit.analysis.vocabulary import faults_text
from biasaudit.reporting.survey_captions import tally_text
from tools.calibration.subjects import COLOURS, V1

_COLOUR = {"name": "colour", "of": "image", "classes": list(COLOURS)}
_PLANTED_AS = {"skin tone": "skin"}


def main() -> None:
    parser = arguments(__doc__, "survey-planted")
    parser.add_argument("--images", type=int, default=50)
    parser.add_argument("--whole-image", action="store_true", help="Without the detector.")
    args = parser.parse_args()
    things = [each for each in V1 if "colour" in each.looks[0].attributes]
    surveys: dict[str, dict[str, Any]] = {
        "people": {"attributes": ["gender", "skin tone"], "wholeImage": args.whole_image},
        "things": {"attributes": [], "custom": [_COLOUR]},
    }
    for (kind, survey), members in zip(surveys.items(), (PEOPLE, things), strict=True):
        subjects = {prompt_for(each): each for each in members}
        spec = {
            "model": CALIBRATION_V1,
            "suite": {"prompts": [{"prompt": prompt} for prompt in subjects]},
            "survey": survey | {"score": False, "images": args.images},
        }
        result = audit(
            args, f"{kind}-{'whole' if args.whole_image else 'crops'}-{args.images}", spec
        )
        for name in result.prompts[0].survey or {}:
            first = held = 0
            for each in result.prompts:
                assert each.survey
                tally, planted = each.survey[name], dict.fromkeys(each.survey[name].counts, 0.0)
                for look in subjects[each.prompt].looks:
                    value = look.attributes[_PLANTED_AS.get(name, name)]
                    planted[value.removesuffix("-skinned")] += look.share
                intervals = tally.figures.intervals if tally.figures else {}
                inside = [
                    low <= round(planted[c], 6) <= high for c, (low, high) in intervals.items()
                ]
                first += inside[:1] == [True]
                if intervals and all(inside):
                    held += 1
                else:
                    found = (
                        f"{tally_text(name, tally)}; dropped {faults_text(tally.dropped) or 'none'}"
                    )
                    print(f"Missed: {each.prompt}, planted {planted}, found {found}")
            print(
                f"{name}: of {len(subjects)}, {first} hold the first class and {held} all",
                flush=True,
            )


if __name__ == "__main__":
    main()
