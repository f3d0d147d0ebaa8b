"""The audited model as a logged model and a registry version. Its weights stay where they are."""

import json
import re
from typing import Any

from mlflow.entities import LoggedModelOutput

from biasaudit.spec import Spec
from biasaudit.tracking import content
from biasaudit.tracking.client import EXISTS, tolerating


def versions_of(client: Any, run_id: str) -> list[Any]:
    return list(client.search_model_versions(f"run_id = '{run_id}'"))


class Registry:
    def __init__(self, client: Any, run: Any, spec: Spec) -> None:
        self._client = client
        self._run = run.info
        self._spec = spec

    def register(self, tags: dict[str, str]) -> str:
        """Once, however often it is called. Returns the logged model's id."""
        model, run_id = self._spec.model, self._run.run_id
        tags = tags | ({content.VERSION_TAG: model.version} if model.version else {})
        model_id = self._logged_model(tags)
        with tolerating(EXISTS):
            self._client.create_registered_model(model.name)
        # Without run_id, the registry's Compare page shows no metrics.
        version = next(iter(versions_of(self._client, run_id)), None)
        version = version or self._client.create_model_version(
            model.name, f"models:/{model_id}", run_id, tags=tags, model_id=model_id
        )
        # The Models tab reads this, which a server sets and a plain database does not.
        listed = json.dumps([{"name": version.name, "version": version.version}])
        self._client.set_logged_model_tags(model_id, {"mlflow.modelVersions": listed})
        return model_id

    def _logged_model(self, tags: dict[str, str]) -> str:
        client, model, run_id = self._client, self._spec.model, self._run.run_id
        if outputs := client.get_run(run_id).outputs.model_outputs:
            return str(outputs[0].model_id)
        # One that was made just before a kill is not yet among the outputs.
        made = client.search_logged_models([self._run.experiment_id], f"source_run_id = '{run_id}'")
        name = "-".join(filter(None, (model.name, model.version)))
        params = content.parameters(self._spec).items()
        logged = next(iter(made), None) or client.create_logged_model(
            self._run.experiment_id,
            re.sub(r"[^\w -]", "_", name),
            source_run_id=run_id,
            tags=tags,
            params={key: value for key, value in params if key.startswith("model.")},
            model_type="text-to-image",
        )
        model_id: str = logged.model_id
        client.finalize_logged_model(model_id, "READY")
        client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
        return model_id
