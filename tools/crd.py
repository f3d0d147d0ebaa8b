"""Rewrites the chart's CustomResourceDefinitions from the models of each spec and status."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from biasaudit.spec import job as job_spec
from biasaudit.spec.audit import Spec
from biasaudit.spec.messages import section_in
from biasaudit.spec.section import Section, one_of_message
from biasaudit_operator.status import Status
from biasaudit_operator.trigger_resource import TriggerSpec, TriggerStatus

CRD = Path(__file__).parents[1] / "charts" / "biasaudit" / "files" / "crd.yaml"
_HEADER = "# Written by tools/crd.py.\n"
_IMMUTABLE = (
    "cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create a new audit"
)
_COLUMNS = (
    ("Phase", "string", ".status.phase", 0),
    ("Model", "string", ".status.model", 0),
    ("Progress", "string", ".status.progress.summary", 0),
    ("Score", "number", ".status.worstScore", 0),
    ("Verdict", "string", ".status.verdict", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Reason", "string", ".status.reason", 1),
    ("Run", "string", ".status.runUrl", 1),
)
_READY = '.status.conditions[?(@.type=="Ready")]'
_TRIGGER_COLUMNS = (
    ("Model", "string", ".spec.registeredModel", 0),
    ("Schedule", "string", ".spec.schedule", 0),
    ("State", "string", f"{_READY}.reason", 0),
    ("Version", "string", ".status.history[0].version", 0),
    ("Verdict", "string", ".status.history[0].verdict", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
)

Schema = dict[str, Any]


def _structural(node: Schema, definitions: Schema) -> Schema:
    """JSON Schema as Kubernetes takes it: no references, no null, and no closed objects."""
    node = {key: value for key, value in node.items() if key != "title" and value is not None}
    if choices := node.pop("anyOf", None):
        (only,) = (choice for choice in choices if choice.get("type") != "null")
        return _structural(only | node, definitions)
    if reference := node.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | node, definitions)
    if "items" in node:
        node["items"] = _structural(node["items"], definitions)
    if "properties" in node:
        node["properties"] = {k: _structural(v, definitions) for k, v in node["properties"].items()}
    if values := node.pop("additionalProperties", None):
        if "type" in values:
            node["additionalProperties"] = values
        else:
            node["x-kubernetes-preserve-unknown-fields"] = True
    if node.pop("exclusiveMaximum", None):  # the seed's, which a float cannot hold
        node["format"] = "int64"
    return node


def _schema(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs"))


def _rule(node: Schema, rule: str, message: str, **more: str) -> None:
    node.setdefault("x-kubernetes-validations", []).append(
        {"rule": rule, "message": message, **more}
    )


def _add_rules(node: Schema, section: type[Section]) -> None:
    aliases = {name: str(field.alias) for name, field in section.model_fields.items()}
    for name, field in section.model_fields.items():
        child = node["properties"][aliases[name]]
        if inner := section_in(field.annotation):
            _add_rules(child.get("items", child), inner)
        if isinstance(field.default, Section):  # its own fields' defaults then apply
            child["default"] = field.default.model_dump(exclude_defaults=True)
    if section.one_of:
        given = ", ".join(f"has(self.{aliases[name]})" for name in section.one_of)
        _rule(node, f"[{given}].exists_one(given, given)", one_of_message(section.one_of))
    for rule, message in section.rules.items():
        _rule(node, rule, message)


def _drop_defaults(node: Schema) -> None:
    """The API server would write them into stored audits, which an older operator then refuses."""
    node.pop("default", None)
    for child in (*node.get("properties", {}).values(), *filter(None, [node.get("items")])):
        _drop_defaults(child)


def _freeze(node: Schema, names: list[str]) -> None:
    for name in names:
        new, old = f"self.{name}", f"oldSelf.{name}"
        same = f"has({new}) ? has({old}) && {new} == {old} : !has({old})"
        _rule(node, same, _IMMUTABLE, fieldPath=f".{name}", reason="FieldValueForbidden")


def _spec() -> Schema:
    spec: Schema = _schema(Spec) | {"description": "What to audit, and how."}
    _add_rules(spec, Spec)
    _drop_defaults(spec["properties"]["scoring"]["properties"]["catalogue"])
    fields = spec["properties"]
    _freeze(spec, [name for name in fields if name != "job"])
    job = fields["job"]
    _freeze(job, [name for name in job["properties"] if name not in job_spec.MUTABLE])
    # No rule can see a bare `mine:`. Kept as null rather than dropped, the operator refuses it.
    for name in ("mine", "suite", "survey", "compare"):
        fields[name]["nullable"] = True
    return spec


def render() -> str:
    trigger = _schema(TriggerSpec) | {"description": "What to audit, and when."}
    _add_rules(trigger, TriggerSpec)
    audits = _crd(
        "BiasAudit", "An audit of a text-to-image model for bias.", _spec(), Status, _COLUMNS
    )
    about = "Makes a BiasAudit for each new version of a model, or on a schedule."
    triggers = _crd("BiasAuditTrigger", about, trigger, TriggerStatus, _TRIGGER_COLUMNS)
    return _HEADER + yaml.dump_all([audits, triggers], Dumper=_Dumper, sort_keys=False, width=100)


def _crd(
    kind: str, about: str, spec: Schema, status: type[BaseModel], columns: Sequence[tuple[Any, ...]]
) -> Schema:
    # With no status at all, Flux would take a new resource for a healthy one.
    unseen = {"description": "Where it stands.", "default": {"observedGeneration": -1}}
    schema = {
        "description": about,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": _schema(status) | unseen,
        },
    }
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            dict(zip(("name", "type", "jsonPath", "priority"), column, strict=True))
            for column in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    singular = kind.lower()
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{singular}s.biasaudit.dev",
            # Deleting it would delete every resource of its kind.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": "biasaudit.dev",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{singular}s", "singular": singular},
            "versions": [version],
        },
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


if __name__ == "__main__":
    CRD.write_text(render(), encoding="utf-8")
