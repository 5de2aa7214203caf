"""The live tests that scripts/live-tests may run a second time.

A test belongs here only if it has been seen to lose a race between real daemons that nurse has no part in. A guard, a
race of nurse's own or a secret that holds at the second try does not hold, so a test of one is refused.

As a program it takes pytest's cache folder, and prints the tests that failed if every one of them may be retried.
"""

import ast
import json
import re
import sys
from pathlib import Path

RETRIED = {
    "tests/live/test_systemd.py::test_the_last_words_of_short_lived_commands_are_found": (
        "A starved journald dates a line when it gets round to it, which may be after the run that wrote it."
    ),
}
"""The reason for each, by its id without parameters, as in "tests/live/test_pm2.py::test_name"."""

_ROOT = Path(__file__).resolve().parents[2]
_NEVER = {
    "a guard": r"guard|repair|\brefus|protect|approv|cooldown|budget|denied|\bplan|carry out|confirm|w[ao]ke",
    "a race": r"\brac(?:e|ing)|thread|popen|concurren|parallel|overlap|at once|same time|together|twice|\block",
    "a secret": r"secret|mask|redact|passw|token|credential|canary|planted|leak",
}


def fault_in(test, reason, root=_ROOT):
    """Why a test may not be on the list, or None. Its file's name and its own source say what it is about."""
    file, _, name = test.partition("::")
    source = (root / file).read_text() if (root / file).is_file() else ""
    found = [one for one in ast.parse(source).body if isinstance(one, ast.FunctionDef) and one.name == name]
    if not found:
        return "there is no such test"
    words = f"{file}\n{ast.unparse(found[0])}".replace("_", " ")
    for subject, signs in _NEVER.items():
        if sign := re.search(signs, words, re.IGNORECASE):
            return f"it is about {subject}, going by '{sign[0]}'"
    return None if reason.strip() else "it has no reason"


def may_be_retried(failed, listed=RETRIED, root=_ROOT):
    """Whether tests failed, and all of them are rightly on the list."""
    tests = {one.partition("[")[0] for one in failed}
    return bool(tests) and all(one in listed and not fault_in(one, listed[one], root) for one in tests)


if __name__ == "__main__":
    record = Path(sys.argv[1]) / "v/cache/lastfailed"
    failures = list(json.loads(record.read_text())) if record.exists() else []
    print(*failures)
    sys.exit(not may_be_retried(failures))
