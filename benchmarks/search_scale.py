"""Does a search's memory stay flat as its generations grow in number?

The models are stand-ins, and all else is real and of the default size.
"""

import argparse

from benchmarks.stand_ins import TOPIC, measured_audit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[25, 250])
    print("| Generations | Images | Seconds | Peak memory, MiB |\n|---|---|---|---|")
    for generations in parser.parse_args().sizes:
        result, seconds, peak = measured_audit(
            {"mine": {"generations": generations, "topic": TOPIC}}
        )
        assert result.biases
        print(
            f"| {generations} | {result.images_generated:,} | {seconds:.0f} | {peak} |", flush=True
        )


if __name__ == "__main__":
    main()
