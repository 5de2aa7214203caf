"""The Installer port: writes and deletes the few files of ours that lie outside the state folder."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...domain.errors import NurseError
from .files import why_unreadable, write_private
from .ownership import as_owner

_READABLE_BY_ALL = 0o644
"""systemd complains of a unit file that is not."""


class FileInstaller:
    """Writes files as the owner of their folder, and puts everything back if the block raises."""

    @contextmanager
    def writing(self, files: Mapping[str, str]) -> Iterator[None]:
        with ExitStack() as undoing:
            for name, text in files.items():
                with _changing(name):
                    _replace(Path(name), text.encode(), undoing)
            yield
            undoing.pop_all()

    def delete(self, paths: Iterable[str]) -> None:
        for name in paths:
            with _changing(name):
                Path(name).unlink(missing_ok=True)


def _replace(path: Path, data: bytes, undoing: ExitStack) -> None:
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir()
        undoing.callback(_remove_if_empty, folder)
    before = path.read_bytes() if path.exists() else None
    _write(path, data)
    undoing.callback(_put_back, path, before)


def _write(path: Path, data: bytes) -> None:
    write_private(path, data)
    path.chmod(_READABLE_BY_ALL)


def _put_back(path: Path, before: bytes | None) -> None:
    with _changing(str(path)):
        if before is None:
            path.unlink(missing_ok=True)
        else:
            _write(path, before)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError), as_owner(folder.parent):
        folder.rmdir()


@contextmanager
def _changing(name: str) -> Iterator[None]:
    try:
        with as_owner(Path(name).parent):
            yield
    except OSError as error:
        step = "Make its folder writable, with room to spare, and try again."
        raise NurseError(f"{name} cannot be changed: {why_unreadable(error)}.", step) from error
