"""The `nurse` command.

`main`, `arguments` and `streams` answer `--help` and `--version`. So they import nothing else of nurse's, nor attrs or
typing, until a command is run.
"""

import gc

# Start-up makes tens of thousands of objects that all stay in use. Python's default looks for garbage every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run() -> int:
    """The command as a process of its own. It is short-lived, so it spends little on collecting garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from .main import main

    try:
        return main()
    finally:
        gc.freeze()  # Python would otherwise search every object once more as it exits.
