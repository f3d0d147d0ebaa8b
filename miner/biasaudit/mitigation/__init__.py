"""Puts an audited mitigation around your own pipeline. Only `Mitigated` and `Drawn` are public."""

from biasaudit.mitigation.deployed import Drawn, Mitigated

__all__ = ["Drawn", "Mitigated"]
