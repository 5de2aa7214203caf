"""Reads any part of a file on this machine."""

import os

from ...ports.logs import FilePart
from ..store.streams import open_without_waiting
from .regular_files import check_it_may_be_read


def read_part(path: str, start: int, limit: int) -> FilePart:
    check_it_may_be_read(path)
    with open(path, "rb", buffering=0, opener=open_without_waiting) as file:
        info = os.fstat(file.fileno())
        start = max(info.st_size + start, 0) if start < 0 else start
        return FilePart(
            os.pread(file.fileno(), max(min(limit, info.st_size - start), 0), start),
            info.st_size,
            info.st_mtime,
            info.st_ino,
        )
