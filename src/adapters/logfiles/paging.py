"""The masked pages of some files."""

from collections.abc import Callable, Iterator, Sequence

from ...domain.gaps import Gap
from ...domain.logs.pages import Page, Source, masked_page
from ...domain.logs.streams import RunBounds
from ...domain.moments import Span
from ...ports.host import Host
from .runs import local_zone
from .stream import FileStream


def file_pages(host: Host, path: str, span: Span, mask: Callable[[str], str], *, if_missing: str) -> Iterator[Page]:
    one = FileStream(
        host, local_zone(), path, name="", mask=lambda: mask, runs=RunBounds(), if_missing=Gap(why=if_missing)
    )
    return (masked_page(page, mask) for page in one.pages(span))


def configured_sources(host: Host, paths: Sequence[str], span: Span, mask: Callable[[str], str]) -> list[Source]:
    gone = "The log {} does not exist. Correct `logs` in config.toml."
    return [Source(path, file_pages(host, path, span, mask, if_missing=gone.format(path))) for path in paths]
