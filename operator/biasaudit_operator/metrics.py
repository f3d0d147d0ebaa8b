"""Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

AUDITS = Gauge("biasaudit_audits", "Audits, by state.", ["namespace", "phase", "reason"])
QUEUED = Gauge("biasaudit_reconciles_queued", "Audits that wait for the operator's attention.")
RECONCILES = Histogram("biasaudit_reconcile_seconds", "Time taken to reconcile one audit.")
ERRORS = Counter("biasaudit_reconcile_errors", "Reconciles that failed and will be tried again.")
REQUESTS = Counter(
    "biasaudit_api_requests", "Calls to the API server, watches aside.", ["method", "code"]
)
MLFLOW_UP = Gauge("biasaudit_mlflow_up", "1 if MLflow answered the last call.")
