"""Links into MLflow's UI. Each starts at `#`, so it holds wherever the server is reached."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

from biasaudit.store.handover import COMPLETE_TAG
from biasaudit.store.output_folder import REPORT
from biasaudit.store.records.step import Step
from biasaudit.tracking import content
from biasaudit.tracking.client import Client, active_run
from biasaudit.tracking.registry import own_version

Links = dict[str, str]  # pages, by their titles


def _page(path: str, **query: str) -> str:
    # Without this parameter, a fresh browser lands in MLflow's view for LLM traces.
    return f"#/{path}?{urlencode(query | {'workflowType': 'machine_learning'}, quote_via=quote)}"


def _path(run: Any) -> str:
    return f"experiments/{run.info.experiment_id}/runs/{run.info.run_id}"


def file_link(run: Any, name: str) -> str:
    return _page(f"{_path(run)}/artifacts/{name}")


def links_to(client: Client, run_id: str) -> Links:
    """Link to a finished audit, and to any views of it beside its baseline."""
    run = client.get_run(run_id)
    links = {"MLflow": _page(_path(run)), "Report in MLflow": file_link(run, REPORT)}
    if (first := content.table_path(Step(stage="search", index=0))) in content.tables_of(run):
        links["Generations"] = file_link(run, first)  # the others are listed beside it
    baseline = active_run(client, run.data.tags.get(content.BASELINE_RUN_TAG))
    return links | _paired(run) | _versions(client, [baseline, run] if baseline else [])


def links_between(client: Client, run_ids: Sequence[str]) -> Links:
    """Link to views of these audits beside each other."""
    runs = sorted(map(client.get_run, set(run_ids)), key=lambda run: run.info.start_time)
    if len(runs) < 2:
        return {}
    paired = [run for run in runs if run.data.tags.get(content.BASELINE_RUN_TAG) in run_ids]
    pictures = _paired(paired[-1]) if paired else {"Evaluation view": _evaluation_view(runs)}
    return pictures | _versions(client, runs)


def newest_links(client: Client) -> Links:
    """Link to the list of runs that has the newest audit, and to that audit."""
    ids = [each.experiment_id for each in client.search_experiments()]
    for run in client.search_runs(ids, f"tags.`{COMPLETE_TAG}` LIKE '%'", max_results=1):
        runs = {"All audits": _page(f"experiments/{run.info.experiment_id}/runs")}
        is_complete = run.data.tags[COMPLETE_TAG] == "true"
        own = links_to(client, run.info.run_id) if is_complete else {"MLflow": _page(_path(run))}
        return runs | own
    return {"MLflow": _page("experiments")}


def _paired(run: Any) -> Links:
    has_table = content.COMPARISON_TABLE in content.tables_of(run)
    return {"Side by side": file_link(run, content.COMPARISON_TABLE)} if has_table else {}


def _versions(client: Client, runs: Sequence[Any]) -> Links:
    links = {}
    versions = [each for run in runs if (each := own_version(client, run.info.run_id))]
    if len(versions) > 1 and len({each.name for each in versions}) == 1:
        # That page wants the name first, and decodes it twice.
        links["Registry"] = _page(
            "compare-model-versions",
            name=json.dumps(quote(versions[0].name)),
            runs=json.dumps({each.version: each.run_id for each in versions}),
        )
    if runs:
        links["Models"] = _page(f"experiments/{runs[-1].info.experiment_id}/models")
    return links


def _evaluation_view(runs: Sequence[Any]) -> str:
    listed = ",".join(f"'{run.info.run_id}'" for run in runs)
    query = {
        "compareRunsMode": "ARTIFACT",
        "searchFilter": f"attributes.run_id IN ({listed})",
        "orderByKey": "attributes.start_time",
        "orderByAsc": "true",
    }
    first, *others = distinct = list(dict.fromkeys(run.info.experiment_id for run in runs))
    if others:
        return _page("compare-experiments/s", experiments=json.dumps(distinct), **query)
    return _page(f"experiments/{first}/runs", **query)
