"""`biasaudit` without its off-topic test, so that random weights' images are scored too."""

import math
from unittest.mock import patch

from biasaudit import cli

if __name__ == "__main__":
    with (
        patch("biasaudit.engine.evaluation.scorer.MIN_TOPIC_Z", -math.inf),
        patch("biasaudit.engine.evaluation.sampling.Sample.shows_nobody", False),
    ):
        cli.app()
