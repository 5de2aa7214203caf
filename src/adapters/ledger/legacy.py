"""The hermes-nurse plugin's `restart-ledger.json`, whose restarts count too. It is never written."""

import json
from math import isfinite
from pathlib import Path

from ...domain.errors import NurseError
from ...domain.repair.values import Stamp


def legacy_attempts(folder: Path, key: str) -> list[Stamp]:
    path = folder / "restart-ledger.json"
    try:
        content = path.read_bytes()
        restarts = json.loads(content) if content.strip() else {}
        times = [float(at) for name in _names(key) for at in list.copy(restarts.get(name, []))]
        if not all(map(isfinite, times)):
            raise ValueError("a time is not a number")
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise NurseError(
            f'{path} cannot be read as {{"pm2:api": [epoch seconds, ...]}}: {error}.',
            "Have a person mend or remove it.",
        ) from error
    return [Stamp(at) for at in times]


def _names(key: str) -> set[str]:
    """That plugin knew no scopes, and wrote a unit's name as it was typed."""
    prefix, _, name = key.partition(":")
    if prefix not in ("systemd", "system"):
        return {key}
    return {key, f"systemd:{name}", f"systemd:{name.removesuffix('.service')}"}
