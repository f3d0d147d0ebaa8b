"""`biasaudit` for random weights: with no off-topic test, and every image sent to the detector.

The first argument is the detector's folder, and the rest are the command line's.
"""

import math
import sys
from unittest.mock import patch

from biasaudit import cli
from biasaudit.spec.survey import Detector

if __name__ == "__main__":
    with (
        patch("biasaudit.engine.evaluation.evaluator.MIN_TOPIC_Z", -math.inf),
        patch("biasaudit.engine.evaluation.sampling.Sample.shows_nobody", False),
        patch("biasaudit.engine.evaluation.people.Finder._is_in_doubt", lambda *_: True),
        patch("biasaudit.engine.loading.Detector", lambda: Detector(id=sys.argv[1])),
    ):
        cli.app(sys.argv[2:])
