"""Counts the images of an audit that an earlier version of the score stored, to compare it."""

import logging
from pathlib import Path

from biasaudit.analysis.finished_audit import FinishedAudit
from biasaudit.engine.audit import conclusion, fresh_manifest
from biasaudit.engine.loading import load_models
from biasaudit.engine.progress import Progress
from biasaudit.engine.stage_runner import Work
from biasaudit.engine.stages.steps import Listeners
from biasaudit.planning.plan import plan_rescoring
from biasaudit.planning.shards import whole
from biasaudit.reporting.progress import ProgressBar
from biasaudit.store.output_folder import RESULT, OutputFolder
from biasaudit.store.reply_log import ReplyLog

log = logging.getLogger(__name__)


def refreshed(audit: FinishedAudit, scratch: Path) -> FinishedAudit:
    """As `biasaudit rescore` would give it, but with its own run id, and with no new run."""
    log.info(
        "%s has an earlier version of the score, and is scored again from its images", audit.name
    )
    plan, output = plan_rescoring(audit, None, {}), OutputFolder(scratch)
    manifest, models = fresh_manifest(plan), load_models(plan)
    provenance = models.provenance()
    provenance["models"] = audit.manifest.provenance["models"] | provenance["models"]
    manifest = output.update_manifest(manifest, run_id=audit.result.run_id, provenance=provenance)
    with ProgressBar(None) as bar:
        progress = Progress(plan.spec, plan.cost(), plan.surveyed_images, bar.show)
        listeners = Listeners(
            (bar.start, progress.start), progress.advance, (progress.finish, bar.finish)
        )
        Work(plan, models, output, listeners, ReplyLog(output), lambda _: audit).take(
            whole(plan.spec)
        )
    output.write(RESULT, conclusion(output.records(), plan.spec, manifest))
    return FinishedAudit(audit.name, scratch)
