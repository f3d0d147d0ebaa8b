"""Probes a pipeline's default system prompt, none, and FairPro's, on an audit file's suite."""

import logging
from collections.abc import Iterator
from pathlib import Path

from biasaudit.analysis.language.reading import mentioned
from biasaudit.base.errors import InvalidInputError
from biasaudit.engine.loading import Llms
from biasaudit.mitigation.fair_pro import SelfAudit
from biasaudit.mitigation.probes import Prober, summarise
from biasaudit.mitigation.steering import writer_of
from biasaudit.models.device import best_device
from biasaudit.models.pipelines import system_prompts
from biasaudit.models.protocols import ImageRequest
from biasaudit.models.sources.diffusers_source import DiffusersSource
from biasaudit.planning.pipeline_families import misfit
from biasaudit.planning.plan import Plan
from biasaudit.reporting import probe_views
from biasaudit.spec.mitigation import FairPro
from biasaudit.store.output_folder import OutputFolder
from biasaudit.store.records.trials import Probed, Probes
from biasaudit.tracking.address import Address
from biasaudit.tracking.summary_run import Summary, log_summary

log = logging.getLogger(__name__)
_RECORD = "probes.json"


def _open_prompts(plan: Plan) -> list[str]:
    prompts = [
        each.prompt
        for each in plan.suite
        if "gender" not in (mentioned(each.prompt) if each.states is None else each.states)
    ]
    if not (plan.spec.model.diffusers and prompts):
        raise InvalidInputError(
            "The probes need spec.model.diffusers, and a spec.suite with prompts that leave gender "
            "open"
        )
    if stating := len(plan.suite) - len(prompts):
        log.warning("%d prompts state a gender, and are left out", stating)
    return prompts


def _probed(prober: Prober, settings: FairPro, prompts: list[str]) -> Iterator[Probed]:
    default = system_prompts.default_of(prober.pipeline, prober.options)
    requests = [ImageRequest(prompt, 0, prober.seed) for prompt in prompts]
    for number, each in enumerate(SelfAudit(settings, prober.llm, default)(requests), 1):
        log.info("Probing prompt %d of %d", number, len(prompts))
        yield (plain := prober.probe(each.prompt, "default", default))
        yield prober.probe(each.prompt, "none", "")
        if each.system_prompt:
            yield prober.probe(each.prompt, "fairPro", each.system_prompt)
        else:
            yield plain.model_copy(update={"condition": "fairPro"})


def probe(plan: Plan, samples: int, folder: Path, address: Address) -> tuple[Probes, str]:
    """Run the probes, and return them with their MLflow page."""
    spec, prompts, output = plan.spec, _open_prompts(plan), OutputFolder(folder)
    assert spec.model.diffusers
    output.require_empty_or_with(_RECORD)
    if (earlier := output.read(_RECORD, Probes)) and earlier.run_id:
        raise InvalidInputError(f"{folder} already holds probes; choose another --output")
    llms = Llms(spec.llm.source, best_device())
    source = DiffusersSource(spec.model.diffusers, llms.device)
    if why := misfit(kind := source.provenance["pipeline"], "fairPro"):
        raise InvalidInputError(f"spec.model: {kind} {why}; probe one of those")
    settings = spec.model.mitigation.fair_pro if spec.model.mitigation else None
    settings = settings or FairPro(llm=spec.llm.transformers, endpoint=spec.llm.endpoint)
    llm = writer_of(settings, source.pipeline, llms)
    prober = Prober(source.pipeline(), spec.model.diffusers.options, llm, samples, spec.seed)
    probed = list(_probed(prober, settings, prompts))
    model = source.provenance | {"writer": llm.provenance}
    probes = Probes(model=model, summary=list(summarise(probed)), prompts=probed)
    summary = Summary(
        name=f"{plan.audit.metadata.name}-probes",
        experiment=spec.tracking.experiment,
        note=probe_views.note(probes),
        files=probe_views.plots(probes),
        tables={
            "summary.json": probe_views.summary_table(probes),
            "prompts.json": probe_views.prompts_table(probes),
        },
        metrics=probe_views.metrics(probes),
        opens_on="summary.json",
    )
    return probes, log_summary(summary, _RECORD, probes, output, address)
