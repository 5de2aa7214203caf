"""Reads the timestamps that start log lines. Most carry no zone, and their writer's may not be ours."""

import re
from datetime import UTC, datetime
from math import ceil

_STAMP = re.compile(
    r"(?:\{.*\"timestamp\":\"|\[)?(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d):(\d\d):(\d\d)(?:[.,](\d{1,9}))?"
    r"(?: ?(Z|[+-]\d\d:?\d\d))?"
)
_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d(?:\.\d{1,9})?)"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_WITH_A_MONTHS_NAME = (
    # Redis, PHP and the common log format; then Apache's error log and syslog, which has no year
    rf".{{0,80}}?\b(?P<day>\d\d)[ /-]{_MONTH}[ /-](?P<year>\d{{4}})[ :]{_CLOCK}(?P<zone> [+-]\d{{4}})?",
    rf"\[?(?:\w{{3}} )?{_MONTH} {{1,2}}(?P<day>\d\d?) {_CLOCK}(?: (?P<year>20\d\d)\b)?(?P<zone>)",
)
_IN_JSON = r'\{.*?"(?:time|ts|@timestamp)": ?(?:"([^"]{19,40})"|(\d{10})\.?(\d{0,9}))'
_QUARTER = 900
_TOLERANCE = 3.0
_EAST_MOST = 14 * 3600


def read_stamp(line: str) -> tuple[float, bool] | None:
    """Epoch seconds, and whether the stamp had a zone. Without one it is read as if it were UTC."""
    found = _STAMP.match(line)
    if found is None:
        return None
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    try:
        at = datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
    at += float(f"0.{found[7] or 0}")
    zone = (found[8] or "").replace(":", "")
    if len(zone) > 1:
        at -= int(f"{zone[0]}1") * (int(zone[1:3]) * 3600 + int(zone[3:]) * 60)
    return at, bool(zone)


def read_any_stamp(line: str, written_by: float) -> tuple[float, bool] | None:
    """As `read_stamp`, with the layouts that servers use in log files of their own. `written_by` supplies a year."""
    if stamp := read_stamp(line):
        return stamp
    if field := re.match(_IN_JSON, line):
        return read_stamp(field[1]) if field[1] else (float(f"{field[2]}.{field[3]}0"), True)
    found = next(filter(None, (re.match(layout, line) for layout in _WITH_A_MONTHS_NAME)), None)
    if found is None:
        return None
    month, latest = _MONTHS.index(found["month"]) + 1, datetime.fromtimestamp(written_by + _EAST_MOST, UTC)
    year = found["year"] or latest.year - (month > latest.month)
    return read_stamp(f"{year}-{month:02}-{found['day']:0>2} {found['clock']}{found['zone'] or ''}")


def latest_offset(stamp: float, moment: float) -> float:
    """The offset of the zone that puts `stamp` as late as it can be without coming after `moment`."""
    return min(max(ceil((stamp - moment - _TOLERANCE) / _QUARTER) * _QUARTER, -_EAST_MOST), _EAST_MOST)


def zone_offset(stamp: float, moment: float) -> float | None:
    """The offset of the zone in which `moment` reads as `stamp`, if there is such a zone."""
    offset = round((stamp - moment) / _QUARTER) * _QUARTER
    return offset if abs(stamp - moment - offset) <= _TOLERANCE and abs(offset) <= _EAST_MOST else None
