"""The commit that counts as released, from the repository's history."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "cf87adf"


def released_chart(folder):
    command = ["git", "-C", Path(__file__).parents[1], "archive", f"{COMMIT}:charts/biasaudit"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(folder / "released", filter="data")
    return folder / "released"
