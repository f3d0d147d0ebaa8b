"""What `helm test` runs: is the operator ready, and does MLflow answer a real call?"""

import sys

import requests

from biasaudit_operator.runs import MlflowError, Runs


def main(operator_url: str, mlflow_url: str) -> None:
    try:
        answer = requests.get(f"{operator_url}/readyz", timeout=30)
    except requests.RequestException as error:
        sys.exit(f"The operator is not ready; read its log. {error}")
    if not answer.ok:
        sys.exit(f"The operator is not ready: {answer.text}")
    try:
        # Not /health, which answers even where the host name or the credentials are refused.
        experiments = Runs(mlflow_url, cluster="").experiment_ids()
    except MlflowError as error:
        sys.exit(str(error))
    print(f"The operator is ready, and MLflow lists {len(experiments)} experiments.")


if __name__ == "__main__":
    main(*sys.argv[1:])
