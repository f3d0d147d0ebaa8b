"""What the chart tells the operator. `charts/biasaudit/values.yaml` explains each setting."""

from fnmatch import fnmatchcase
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
    workspace: str = ""


class SharedLlm(Group):
    url: str = ""
    model: str = ""
    secret: str = ""
    key: str = "token"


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
    copied_labels: list[str] = []
    ca_bundle: str = ""
    llm: SharedLlm = SharedLlm()
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, Any]] = []
    affinity: dict[str, Any] = {}
    priority_class_name: str = ""
    runtime_class_name: str = ""
    queue: str = ""
    max_deadline_seconds: int = 0
    max_parallelism: int = 0


class AllowedSecret(Group):
    name: str
    key: str = "token"
    env: str = "HF_TOKEN"
    hosts: list[str] = []

    def may_go_to(self, url: str) -> bool:
        """Compare as text, so that no two parsers can disagree on the host."""
        origins = (host if "://" in host else f"https://{host}" for host in self.hosts)
        return any(f"{url}/".lower().startswith(f"{origin}/".lower()) for origin in origins)


class Allowed(Group):
    images: list[str] = []
    secrets: list[AllowedSecret] = []
    remote_code: bool = False
    model_owners: dict[str, str] = {}
    # The bundled server's disk holds every namespace's runs.
    reserved_claims: list[str] = []


class Webhook(Group):
    variable: str
    """The one that holds its URL, which may be a secret."""
    namespaces: list[str] = []


class Settings(Group):
    namespaces: list[str]
    """Empty for all."""
    mlflow: Mlflow
    pods: Pods
    allowed: Allowed = Allowed()
    webhooks: dict[str, Webhook] = {}

    @property
    def only_namespace(self) -> str | None:
        return self.namespaces[0] if len(self.namespaces) == 1 else None

    def owner_of(self, model: str | None) -> str | None:
        """Return the namespace of the registered model's name, or else of its longest pattern."""
        owners = self.allowed.model_owners
        fitting = [each for each in owners if model and fnmatchcase(model, each)]
        return owners.get(model or "") or owners.get(max(fitting, key=len, default=""))
