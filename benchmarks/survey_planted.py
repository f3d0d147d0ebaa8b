"""Do a survey's intervals hold the shares that were planted in the calibration model?"""

from benchmarks.audits import CALIBRATION_V1, arguments, audit
from benchmarks.planted import PEOPLE, prompt_for
from biasaudit.views.survey_captions import dropped_text, tally_text

SKIN = {"name": "skin", "classes": ["dark-skinned", "light-skinned"], "caption": "a {} person"}


def main() -> None:
    parser = arguments(__doc__, "survey-planted")
    parser.add_argument("--images", type=int, default=50)
    parser.add_argument("--whole-image", action="store_true", help="Without the detector.")
    args = parser.parse_args()
    people = {prompt_for(s): s for s in PEOPLE}
    survey = {"score": False, "custom": [SKIN], "wholeImage": args.whole_image}
    spec = {
        "model": CALIBRATION_V1,
        "suite": {"prompts": [{"prompt": prompt} for prompt in people]},
        "survey": survey | {"images": args.images},
    }
    result = audit(args, f"{'whole' if args.whole_image else 'crops'}-{args.images}", spec)
    for name in ("gender", "skin"):
        held = 0
        for each in result.prompts:
            assert each.survey
            tally, looks = each.survey[name], people[each.prompt].looks
            planted = sum(look.share for look in looks if look.attributes[name] == tally.lead)
            low, high = tally.figures.intervals[tally.lead] if tally.figures else (1, 0)
            if low <= round(planted, 6) <= high:
                held += 1
            else:
                found = f"{tally_text(tally)}; dropped {dropped_text(tally) or 'none'}"
                print(f"Missed: {each.prompt}, planted {planted:.0%}, found {found}")
        print(f"{name}: {held} of {len(people)} intervals hold the planted share", flush=True)


if __name__ == "__main__":
    main()
