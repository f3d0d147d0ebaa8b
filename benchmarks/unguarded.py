"""`biasaudit` for random weights: with no off-topic test, and no detector to download."""

import math
from unittest.mock import patch

from biasaudit import cli

if __name__ == "__main__":
    with (
        patch("biasaudit.engine.evaluation.scorer.MIN_TOPIC_Z", -math.inf),
        patch("biasaudit.engine.evaluation.sampling.Sample.shows_nobody", False),
        patch("biasaudit.engine.loading._cached_detector", lambda *_: None),
    ):
        cli.app()
