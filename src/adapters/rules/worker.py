"""The process in which the operator's expressions run.

It reads requests on standard input and answers on standard output, each a line of JSON, until its input closes.
That happens when the process that started it ends for any reason, so it outlives that one by a request at most.

A request has a `task`, the `names` of the rule files to do it for, and the `seconds` that it may take. The first
also brings the files' `tables`. The answer has an outcome for each name, and the `seconds` that were taken.
"""

import gc
import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from ...domain.diagnosis.matching import Index, find_subject, places_of, subject_texts
from ...domain.diagnosis.rules import Place, Rule
from ...domain.logs.events import Event
from .format import parse_rule
from .proof import prove, stress
from .turns import take_turns

_MEMORY = 200 << 20
"""Backtracking can fill memory as well as time. The worker itself needs about 15 MB."""
_MEMORY_PER_REQUEST_BYTE = 10
"""A log is held several times over: as it came, as events, and in the index."""
_SUBJECT_TRIALS = 8
"""A finding takes its subject from one of the newest matches."""
_REHEARSAL = {
    "cause": "rehearsal",
    "explanation": "It lost {subject}.",
    "remediation": "Find it.",
    "subject": {"kind": "thing", "find": ["lost (.+)"]},
    "patterns": [{"match": "lost", "samples": ["ERROR lost it"]}],
}
"""Proved once at the start. What diagnosis compiles on first use is then ready, and is paid for in no rule's turn."""


def serve() -> None:
    """Say that the worker is ready, then answer requests until there are no more."""
    prove(parse_rule(_REHEARSAL))
    gc.freeze()  # Otherwise a collection in a forked copy would copy every page of memory.
    print("{}", flush=True)
    rules: dict[str, Rule] = {}
    for line in sys.stdin.buffer:
        began = time.monotonic()
        request = json.loads(line)
        rules |= {name: parse_rule(table) for name, table in request.get("tables", {}).items()}
        memory = _MEMORY + _MEMORY_PER_REQUEST_BYTE * len(line)
        job = _job(request, rules)
        outcomes = take_turns(job, request["names"], request["seconds"], memory)
        print(json.dumps({"outcomes": outcomes, "seconds": time.monotonic() - began}), flush=True)


def _job(request: Mapping[str, Any], rules: Mapping[str, Rule]) -> Callable[[str], object]:
    """What to do for each name. Work that all the rules share is done here, once and outside their turns."""
    if request["task"] == "places":
        events = [Event(messages, frames=frames, source=source) for messages, frames, source in request["events"]]
        index = Index(events)
        return lambda name: _places(rules[name], index)
    if request["task"] == "subject":
        return lambda name: find_subject(rules[name], request["texts"])
    check = {"prove": prove, "stress": stress}[request["task"]]
    return lambda name: check(rules[name])


def _places(rule: Rule, index: Index) -> list[Place]:
    """Where the rule matches. Its subject is tried too, so that a rule with a slow one is left out from the start."""
    places = places_of(rule, index)
    if rule.subject is not None:
        for _, event, message in sorted(places, key=lambda place: place[1])[-_SUBJECT_TRIALS:]:
            find_subject(rule, subject_texts(index.events[event], message))
    return places
