"""Links into MLflow's UI. Each starts at `#`, so it holds wherever the server is reached."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from biasaudit.tracking.client import MISSING, tolerating
from biasaudit.tracking.registry import own_version


@dataclass(frozen=True)
class Links:
    run: str
    artifacts: str
    views: dict[str, str]
    """By title: the pages that show the runs beside each other."""


def _page(path: str, **query: str) -> str:
    # Without this parameter, a fresh browser lands in MLflow's view for LLM traces.
    return f"#/{path}?{urlencode(query | {'workflowType': 'machine_learning'}, quote_via=quote)}"


def links_to(client: Any, run_ids: Sequence[str]) -> Links:
    """Link to the last of these runs, and to views of it beside the others that the store has."""
    experiments: dict[str, str] = {}
    for run_id in run_ids:
        with tolerating(MISSING):
            experiments[run_id] = client.get_run(run_id).info.experiment_id
    experiment = f"experiments/{experiments[run_ids[-1]]}"
    views = {}
    if len(experiments) > 1:
        views["Side by side"] = _evaluation_view(experiments)
        versions = [each for run_id in experiments if (each := own_version(client, run_id))]
        if len(versions) > 1 and len({each.name for each in versions}) == 1:
            # That page wants the name first, and decodes it twice.
            views["Registry"] = _page(
                "compare-model-versions",
                name=json.dumps(quote(versions[0].name)),
                runs=json.dumps({each.version: each.run_id for each in versions}),
            )
        views["Models"] = _page(f"{experiment}/models")
    run = f"{experiment}/runs/{run_ids[-1]}"
    return Links(_page(run), f"#/{run}/artifacts", views)


def _evaluation_view(experiments: dict[str, str]) -> str:
    listed = ",".join(f"'{run_id}'" for run_id in experiments)
    query = {"compareRunsMode": "ARTIFACT", "searchFilter": f"attributes.run_id IN ({listed})"}
    first, *others = distinct = list(dict.fromkeys(experiments.values()))
    if others:
        return _page("compare-experiments/s", experiments=json.dumps(distinct), **query)
    return _page(f"experiments/{first}/runs", **query)
