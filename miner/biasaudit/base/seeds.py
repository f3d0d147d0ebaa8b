"""Seeds derived from what they are for, so that results depend on no order, batch or restart."""

import hashlib
import json


def derive_seed(*parts: str | int) -> int:
    """48 bits: collisions are negligible, and JavaScript still shows the number exactly."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:6])
