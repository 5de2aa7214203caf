"""The tools over MCP. Only this package imports the SDK, and only `nurse mcp` imports this.

There is a server for each version of the SDK: Hermes 0.19.0 pins version 1, and 0.20.3 version 2.
"""

import shlex
import sys
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

from ...domain import NurseError, one_line

REQUIREMENT = "mcp>=1.26,<3"


def load_server() -> Callable[[str], None]:
    """The function that serves until standard input ends. It is given what advice is to call nurse.

    Raises NurseError, saying what to install, if no usable SDK is here.
    """
    try:
        installed = version("mcp")
        release = tuple(int(part) for part in installed.split(".")[:2] if part.isdecimal())
        if (2,) <= release < (3,):
            from .server import serve

            return serve
        if (1, 26) <= release < (2,):
            from .server_sdk1 import serve

            return serve
        found = f"version {installed} is installed"
    except PackageNotFoundError:
        found = "it is not installed"
    except ImportError as error:
        found = one_line(f"it cannot be loaded ({error})")
    raise NurseError(
        f"`nurse mcp` needs the MCP SDK, from 1.26 to 2.x, and {found}.",
        f"Install '{REQUIREMENT}' for {shlex.quote(sys.executable)} with pip or uv, "
        "or install agent-nurse with its mcp extra.",
    )
