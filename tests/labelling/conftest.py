import pytest

from tests.labelled import LIMIT, SCORING, draw
from tests.toy_people import BENCHMARKED, PeopleEmbedder


@pytest.fixture
def audit(world, write_audit, command, store):
    """Audits `images` into `out`. By default the judge sees 40 women, which is over the limit."""
    world.embedder = PeopleEmbedder(BENCHMARKED)

    def run(code=3, uri=store, labels=None, drawn=None, **spec):
        draw("images", **drawn or {})
        model = {"folder": {"path": "images"} | ({"labels": labels} if labels else {})}
        file = write_audit(**{"model": model, "scoring": SCORING, "gate": LIMIT} | spec)
        return command("run", file, "--output", "out", code=code, uri=uri)

    return run
