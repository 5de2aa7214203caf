"""The script that starts the worker. Its arguments are the folders in which to look for attrs.

Hermes loads this package from a plugin folder that no new interpreter could import by name, so the script loads
the tree that it lies in.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

if __name__ == "__main__":
    sys.path += sys.argv[1:]
    package = ModuleSpec("agent_nurse", None, is_package=True)
    package.submodule_search_locations = [str(Path(__file__).parents[2])]
    sys.modules[package.name] = module_from_spec(package)
    import_module("agent_nurse.adapters.rules.worker").serve()
