"""The command line, as a real process."""

import sys

BIASAUDIT = [sys.executable, "-m", "biasaudit"]
