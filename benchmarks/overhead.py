"""How much of a default-size audit is spent outside its models' forward passes?"""

import shutil

from benchmarks.audits import arguments, calibration_search, mlflow_server, run_module, write_audit
from biasaudit.planning.plan import plan_audit
from biasaudit.reporting.progress import cost_text
from biasaudit.store.records.cost import CostReport


def main() -> None:
    parser = arguments(__doc__, "overhead")
    parser.add_argument("--variations", type=int, default=15, help="A small LLM writes few.")
    parser.add_argument("--retries", type=int, default=1)
    parser.add_argument("--dtype", default="bfloat16", help="Pass float32 if the CPU lacks it.")
    args = parser.parse_args()
    spec = calibration_search(args.llm, args.dtype, focus=None)
    spec["scoring"] = {"variations": args.variations}
    spec["llm"]["retries"] = args.retries
    file = write_audit(args.work / "audit.yaml", spec)
    output, clock = args.work / "audit", args.work / "forward.txt"
    shutil.rmtree(output, ignore_errors=True)
    with mlflow_server(args.work / "server") as url:
        command = ["run", str(file), "--output", str(output), "--tracking-uri", url]
        seconds = run_module("benchmarks.forward_clock", clock, *command)
    outside = seconds - float(clock.read_text())
    bill = CostReport.model_validate_json((output / "cost.json").read_bytes())
    print(cost_text(bill))
    print(f"From start to exit: {seconds:,.0f} s")
    print(f"Outside forward passes: {outside:.0f} s, {outside / seconds:.1%}")
    print(f"Scoring, intervals included: {bill.total.seconds['score']:.1f} s")
    print(f"Images at the full count, without proofs: {plan_audit(file).cost().images:,}")


if __name__ == "__main__":
    main()
