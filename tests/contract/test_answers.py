"""Every recording gives the JSON that is kept for it in `answers/`.

Where a change is meant, run this file as a script to write them again, and read the diff.
"""

import json
from pathlib import Path

import pytest

from agent_nurse import Nurse

ROOT = Path(__file__).resolve().parents[2]
ANSWERS = Path(__file__).with_name("answers")
RECORDINGS = {
    **{path.name.removesuffix(".json.gz"): path for path in sorted(ROOT.glob("tests/contract/recordings/*.gz"))},
    "demo": ROOT / "src/entrypoints/cli/demo.json.gz",
    "stored-1": ROOT / "tests/contract/stored/version-1/recording.json.gz",
    "stored-2": ROOT / "tests/contract/stored/version-2/recording.json.gz",
    "released-pm2": ROOT / "tests/released/recordings/pm2-7.json.gz",
    "released-systemd": ROOT / "tests/released/recordings/systemd.json.gz",
    "released-incident": ROOT / "tests/released/examples/incident.json.gz",
}


def answers(recording):
    """A line for each call: the table, the timeline, and each service's triage, log and plan."""
    nurse = Nurse.replay(RECORDINGS[recording])
    calls = [("service_list", {"include_system_units": True}), ("service_timeline", {})]
    for key in sorted(one.key for one in nurse.list(include_system_units=True).services):
        calls += [
            ("service_triage", {"service": key}),
            ("service_logs", {"service": key, "lines": 3}),
            ("service_repair", {"service": key, "action": "restart"}),
        ]
    for tool, arguments in calls:
        answer = json.loads(nurse.call_tool(tool, arguments))
        answer.pop("diagnosis", None)  # A plan repeats the triage.
        yield {"call": f"{tool} {arguments.get('service', '')}".strip(), **answer}


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_gives_the_answers_that_are_kept(recording):
    kept = map(json.loads, (ANSWERS / f"{recording}.jsonl").read_text().splitlines())
    for given, expected in zip(answers(recording), kept, strict=True):
        assert given == expected


if __name__ == "__main__":
    for name in RECORDINGS:
        lines = (json.dumps(one, separators=(",", ":")) + "\n" for one in answers(name))
        (ANSWERS / f"{name}.jsonl").write_text("".join(lines))
