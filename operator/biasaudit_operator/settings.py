"""What the chart tells the operator. `charts/biasaudit/values.yaml` explains each setting."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Group(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, frozen=True)


class Mlflow(Group):
    url: str
    public_url: str
    credentials_secret: str = ""
    ca_config_map: str = ""


class Pods(Group):
    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: list[str] = []
    service_account_name: str = ""
    security_context: dict[str, Any] = {}
    resources: dict[str, Any] = {}
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    env: list[dict[str, Any]] = []
    model_cache_claim: str = ""
    offline: bool = False


class Allowed(Group):
    images: list[str] = []
    secrets: list[str] = []
    remote_code: bool = False
    # The bundled server's disk holds every namespace's runs.
    reserved_claims: list[str] = []


class Settings(Group):
    namespaces: list[str]
    """Empty for all."""
    mlflow: Mlflow
    pods: Pods
    allowed: Allowed = Allowed()
