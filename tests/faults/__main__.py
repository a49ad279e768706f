"""`make faults`: a fresh install with two replicas, under load and under faults, audited from outside."""

import argparse
import dataclasses
import sys
import time
from pathlib import Path

import pydantic_core

from tests.cluster.release import fresh_namespaces
from tests.faults import plans
from tests.faults.audit import audit, totals
from tests.faults.report import report
from tests.faults.rig import REPLICAS
from tests.faults.trial import Trial
from tests.faults.witness import Witness
from tests.servers import devcluster
from tests.servers.smtp import SmtpServer

_PLANS = {"pods": plans.LONG, "workers": plans.WORKERS, "short": plans.SHORT}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plan", choices=_PLANS, help="only this one; the cluster tier runs `short`")
    parser.add_argument("--only", nargs="+", metavar="FAULT", help="leave the plan's other faults out")
    parser.add_argument("--tasks", type=int, help="the least number of tasks")
    parser.add_argument("--seconds", type=int, help="end the load and the faults after this long at the latest")
    parser.add_argument("--out", type=Path, default=devcluster.ROOT / "build/faults", help="a folder for the evidence")
    options = parser.parse_args()
    if not devcluster.KUBECONFIG.exists():
        parser.error("there is no cluster: run `make cluster`")
    chosen = {name: _PLANS[name] for name in ([options.plan] if options.plan else ["pods", "workers"])}
    if options.only:
        known = sorted({fault for plan in chosen.values() for fault in plan.counts()})
        if unknown := set(options.only) - set(known):
            parser.error(f"no such fault: {', '.join(unknown)}; choose from {', '.join(known)}")
        chosen = {name: plan.only(options.only) for name, plan in chosen.items() if plan.only(options.only).counts()}
    passed = []
    for name, plan in chosen.items():
        (options.out / name).mkdir(parents=True, exist_ok=True)
        sized = dataclasses.replace(plan, tasks=options.tasks or plan.tasks, seconds=options.seconds or plan.seconds)
        passed.append(run(sized, options.seed, options.out / name))
    sys.exit(not all(passed))


def run(plan, seed, folder):
    host = devcluster.host_ip()
    with SmtpServer(host) as smtp, Witness(host) as witness, fresh_namespaces() as cluster:
        cluster.install(
            {
                "replicas": REPLICAS,
                "smtp": {"host": smtp.host, "port": smtp.port, "security": "none"},
            }
        )
        trial = Trial(cluster, smtp, witness, plan, seed)
        rig, began = trial.rig, time.monotonic()
        try:
            evidence = trial.run()
        finally:
            _save(folder / "strikes.json", trial.strikes)
            _save(folder / "executions.json", witness.executions)
            logs = (f"== {pod}, after {restarts} restarts\n{text}" for (pod, restarts), text in rig.logs.items())
            (folder / "controller.log").write_text("".join(logs))
        _save(folder / "evidence.json", evidence)
        findings, problems = audit(evidence), trial.problems()
        if totals(evidence)["tasks"] < plan.tasks:
            problems.append(f"fewer than {plan.tasks} tasks ran")
        text = f"Seed {seed}, {time.monotonic() - began:.0f} s\n{report(trial.strikes, evidence, findings, problems)}\n"
        (folder / "report.txt").write_text(text)
        print(f"\n{text}The evidence is in {folder}", flush=True)
        if findings or problems:
            (folder / "database.sql").write_text(cluster.dump_database())
            _save(folder / "pods.json", rig.tasks.list("pods"))
    return not (findings or problems)


def _save(file, value):
    file.write_bytes(pydantic_core.to_json(value, indent=1))


main()
