"""Seeds derived from what they are for, so that results depend on no order, batch or restart."""

import hashlib
import json


def derive_seed(*parts: str | int) -> int:
    """Hash the parts into a seed of 48 bits, which seldom collides and is exact in JavaScript."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:6])
