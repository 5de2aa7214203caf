"""Measures stall detection on labelled calls: python scripts/stall_accuracy.py [--show] FILE.jsonl[.gz]

Each line has `calls`, each with ToolCall's fields. A real run also has an `outcome`, a `turn` in each call and, if it
is labelled, `stall`. A written sequence has only `stall`, is in Hermes' result shapes, and also goes through the
plugin. With --show, each line that is judged wrongly is named.
"""

import argparse
import gzip
import json
from collections import defaultdict
from types import SimpleNamespace

from agent_nurse import StallDetector, ToolCall
from agent_nurse.adapters.hermes.settings import HermesSettings
from agent_nurse.entrypoints.hermes.stalls import StallWatch

FIELDS = ("tool", "args", "result", "failed", "read_only", "batch")
ENTRY = {
    "llm": {"allow_provider_override": True, "allow_model_override": True},
    "settings": {"routes": [{"model_contains": "a", "origin_provider": "a", "peer_provider": "b", "peer_model": "b"}]},
}


def tool_call(call):
    return ToolCall(**{key: call[key] for key in FIELDS if key in call})


def one_detector(calls):
    return any(map(StallDetector().observe, map(tool_call, calls)))


def one_for_each_turn(calls):
    detectors = defaultdict(StallDetector)
    return any(detectors[call["turn"]].observe(tool_call(call)) for call in calls)


def plugin(calls):
    llm = SimpleNamespace(complete=lambda *_, **__: SimpleNamespace(text="Advice.", provider="b", model="b"))
    watch = StallWatch(SimpleNamespace(llm=llm), lambda: HermesSettings({"plugins": {"entries": {"nurse": ENTRY}}}))
    watch.pre_llm_call(session_id="s", model="a")
    return any(
        watch.transform_tool_result(
            call["tool"], call["args"], call["result"], session_id="s", api_request_id=call.get("batch")
        )
        for call in calls
    )


def main(path, show):
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        runs = [json.loads(line) for line in file]
    stalls = [run for run in runs if run.get("stall")]
    others = [run for run in runs if run.get("outcome", "success") == "success" and not run.get("stall")]
    second = {"one detector per user turn": one_for_each_turn} if "outcome" in runs[0] else {"the plugin": plugin}
    for label, fires in ({"one detector per run": one_detector} | second).items():
        missed = [run for run in stalls if not fires(run["calls"])]
        alarms = [run for run in others if fires(run["calls"])]
        caught = len(stalls) - len(missed)
        print(f"{label}: catches {caught} of {len(stalls)} stalls, fires on {len(alarms)} of {len(others)} others")
        for run in missed + alarms if show else ():
            print(f"  {'missed' if run.get('stall') else 'false alarm'}: {run['id']} {run.get('shape', '')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--show", action="store_true")
    main(**vars(parser.parse_args()))
