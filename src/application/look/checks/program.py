"""Whether a program, its interpreter and its working directory are there to be run."""

import re
import stat

from ....domain.diagnosis.findings import Check
from .context import CheckContext, ownership

_SCRIPT_BYTES = 256 << 10


def exec_failed(context: CheckContext) -> Check | None:
    """Whether the program and what it needs to start exist, and whether it can be executed."""
    program, subject = context.service.program, context.finding.subject
    named = context.absolute(subject) if subject and "/" in subject else None
    directory = program.directory if context.mentions("chdir", "working directory") else None
    paths = [path for path in (directory, program.interpreter, program.path, named) if path and path.startswith("/")]
    for path in paths:
        if context.stat(path) is None:
            return Check(status="confirmed", detail=f"{path} does not exist.")
    if subject and named is None:
        return Check(status="unchecked", detail=f"{subject} is looked up on the service's PATH, which is not read.")
    if not paths:
        return None
    executable = program.interpreter or program.path or ""
    if executable in paths and (fault := _fault(context, executable)):
        return Check(status="confirmed", detail=fault)
    # Only a file that was missing is known to be cured by being there.
    cured = context.mentions("no such file", "enoent", "cannot find") and not context.mentions(
        "step user", "step group"
    )
    path = named or paths[-1]
    return Check(
        status="cleared" if cured else "observed", detail=f"{path} exists ({ownership(context.host.stat(path))})."
    )


def _fault(context: CheckContext, path: str) -> str | None:
    info = context.host.stat(path)
    if not stat.S_ISREG(info.mode) or not info.mode & 0o111:
        return f"{path} is not an executable file ({ownership(info)})."
    file = context.host.tail(path, limit=_SCRIPT_BYTES, scrub=_shebang)
    interpreter = _shebang(file.text)[2:] if file.complete else ""
    if interpreter.endswith("\r"):
        return f"The first line of {path} has a Windows line ending."
    if interpreter and context.stat(interpreter) is None:
        return f"{path} asks for the interpreter {interpreter}, which does not exist."
    return None


def _shebang(text: str) -> str:
    found = re.match(r"#![ \t]*(/[^ \t\n]{1,200})", text)
    return f"#!{found[1]}" if found else ""
