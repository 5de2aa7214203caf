"""Measures StallDetector on labelled agent runs: python scripts/stall_accuracy.py RUNS.jsonl.gz

Each line is a run with `outcome`, `calls` (ToolCall's fields and `turn`) and, if labelled, `stall`.
"""

import gzip
import json
import sys
from collections import defaultdict

from agent_nurse import StallDetector, ToolCall


def fires(calls, *, per_turn):
    detectors = defaultdict(StallDetector)
    return any(
        detectors[call.get("turn") if per_turn else None].observe(
            ToolCall(**{key: call[key] for key in ("tool", "args", "result", "failed", "read_only")})
        )
        for call in calls
    )


def main(path):
    with gzip.open(path) as file:
        runs = [json.loads(line) for line in file]
    stalls = [run for run in runs if run.get("stall")]
    others = [run for run in runs if run["outcome"] == "success" and not run.get("stall")]
    for label, per_turn in (("one detector per run", False), ("one detector per user turn", True)):
        caught, fired = (sum(fires(run["calls"], per_turn=per_turn) for run in group) for group in (stalls, others))
        print(f"{label}: catches {caught} of {len(stalls)} stalls, fires on {fired} of {len(others)} successful runs")


if __name__ == "__main__":
    main(sys.argv[1])
