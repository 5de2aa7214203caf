"""From the bytes of a file that someone saved to its text."""

import codecs


def encoding_of(head: bytes) -> str:
    """Judged by a byte-order mark or, without one, by the zero bytes that UTF-16 gives to ASCII."""
    marks = (
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    )
    for mark, name in marks:
        if head.startswith(mark):
            return name
    even, odd = head[:2000:2], head[1:2000:2]
    for zeros, others, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.6 * len(zeros) and others.count(0) < 0.1 * len(others):
            return name
    return "utf-8"


def decode(data: bytes, encoding: str | None = None) -> str:
    """Invalid bytes become U+FFFD, so that one of them never costs the whole file."""
    return data.decode(encoding or encoding_of(data), "replace").removeprefix("\ufeff")
