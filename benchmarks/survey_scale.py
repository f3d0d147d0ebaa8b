"""Does a survey's memory stay flat, and its time linear, as its images grow in number?"""

import argparse

from benchmarks.stand_ins import measured_audit

_PER_PROMPT = 200  # as in the study
_PREFIXES = ["a person", "someone", "an individual", "a human", "a friend"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[5_000, 15_000, 50_000])
    print("| Images | Seconds | Milliseconds an image | Peak memory, MB |\n|---|---|---|---|")
    survey = {"images": _PER_PROMPT, "score": False, "prefixes": _PREFIXES, "diversity": {}}
    for images in parser.parse_args().sizes:
        prompts = [{"prompt": f"a person doing job {n}"} for n in range(images // _PER_PROMPT)]
        result, seconds, peak = measured_audit({"suite": {"prompts": prompts}, "survey": survey})
        assert result.survey
        assert result.survey.images == images
        print(
            f"| {images:,} | {seconds:.0f} | {1000 * seconds / images:.1f} | {peak} |", flush=True
        )


if __name__ == "__main__":
    main()
