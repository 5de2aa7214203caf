"""Lets a package export names that are imported only when they are first used."""

from collections.abc import Mapping
from importlib import import_module


def export_lazily(namespace: dict[str, object], homes: Mapping[str, str]) -> None:
    """`namespace` is the package's globals. `homes` gives the names in each of its modules, separated by spaces."""
    package = str(namespace["__name__"])
    module_of = {name: module for module, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(module_of[name], package), name)

    own = [name for name in namespace if name.startswith("__")]
    namespace.update(__getattr__=find, __dir__=lambda: [*module_of, *own])
