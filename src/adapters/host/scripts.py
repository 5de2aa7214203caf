"""Reads the scripts that a command names, and those that they name in turn. Nothing of them is shown or recorded."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from posixpath import basename, dirname, isabs, join
from typing import NamedTuple

from ...domain.repair.calls import Script, is_a_program, is_literal
from ...domain.timeline.scripts import runs_a_package
from ...ports import Host, HostError
from ...ports.prior_changes import dates_of

_MOST_SCRIPTS = 32
_MOST_PATHS = 20_000
_SCRIPT_LIMIT = 1 << 20
_PEEK = 512
"""Bytes. The end of a compiled program has a NUL within so many."""
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SHELL_ENDINGS = (".sh", ".bash")
_ENDINGS = (*_SHELL_ENDINGS, ".py", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl", ".php")
_ENVIRONMENT_FILE = r"\.env(?:\.(?!sh$)\w+)?$"
"""One holds secrets and runs nothing, so it is not read."""
_PACKAGED = r"(?:/usr)?/(?:s?bin|lib\w*|share)/|.*/(?:node_modules|site-packages)/"


class Scripts(NamedTuple):
    """A command, then its scripts. They are not `whole` if one could not be read, or there were too many."""

    found: Sequence[Script]
    whole: bool


def with_its_scripts(host: Host, command: Script, clients: str) -> Scripts:
    """A program whose name matches `clients` is not read, although it may be a script."""
    found, seen, whole = [(command, "")], set[str](), True
    for script, own_path in found:  # It grows along the way.
        paths = {path: path for path in _paths_in(script, own_path) if not re.fullmatch(clients, basename(path))}
        whole &= len(paths) <= _MOST_PATHS
        try:
            files = dates_of(host, dict(list(paths.items())[:_MOST_PATHS])).found.values() if paths else ()
        except HostError:
            files, whole = (), False
        for file in files:
            if file.modified is None or file.target in seen or re.search(_ENVIRONMENT_FILE, file.target):
                continue
            seen.add(file.target)
            try:
                named = _read(host, file.target, script)
            except HostError:
                named, whole = None, False
            if named is not None and len(found) > _MOST_SCRIPTS:
                return Scripts([one for one, _ in found], whole=False)
            found += [(named, file.target)] if named else []
    return Scripts([one for one, _ in found], whole)


def _paths_in(script: Script, own_path: str) -> Iterator[str]:
    """Every path that may be a script which it runs. Most do not exist."""
    variables = script.environment
    near = [*script.folders, *script.places, *filter(None, [dirname(own_path)])]
    named = [value for value in variables.values() if isabs(value) and is_literal(value) and ":" not in value]
    on_the_path = [one for one in f"{variables.get('PATH', '')}:{_PATH}".split(":") if isabs(one)]
    for words in script.statements:
        yield from (join(folder, "Makefile") for folder in near if script.is_shell and "make" in map(basename, words))
        yield from (join(folder, "package.json") for folder in near if script.is_shell and runs_a_package(words))
        for n, written in enumerate(words):
            word = re.sub(r"\$\{?(\w+)\}?", lambda one: variables.get(one[1], one[0]), re.sub("^~", "$HOME", written))
            word = word.rpartition("=")[2]
            if script.is_shell:
                is_run = word.endswith(_ENDINGS) or is_a_program(words, n)
            else:
                is_run = word.endswith(_SHELL_ENDINGS) or (n == 0 and "/bin/" in word)
            if not is_run:
                continue
            if not is_literal(word):  # Such as "$(dirname $0)/stop.sh".
                ending = re.search(r"(?:/[\w.@+-]++)*+$", word[-300:])
                yield from (folder + ending[0] for folder in (*near, *named) if ending and ending[0])
            elif isabs(word):  # Its quotes are gone, so a path with spaces is several words.
                yield from (" ".join([word, *words[n + 1 : n + 1 + more]]) for more in range(3))
            else:
                yield from (join(folder, word) for folder in (*near, *(() if "/" in word else on_the_path)))


def _read(host: Host, path: str, caller: Script) -> Script | None:
    """None for a compiled program, a bundled application, or a packaged tool that is no shell script."""
    if "\0" in host.tail(path, limit=_PEEK).text:
        return None
    file, name = host.tail(path, limit=_SCRIPT_LIMIT), basename(path)
    if not file.complete and name.endswith(_SHELL_ENDINGS):
        raise HostError("failed", "the script is too long")
    if not file.complete or "\0" in file.text:
        return None
    text, is_shell = file.text, name.endswith(_SHELL_ENDINGS) or "." not in name[1:]
    if name == "package.json":
        text, is_shell = "\n".join(_package_scripts(text, caller)), True
    elif name == "Makefile":  # Its variables are spelt as a shell's, so that one which stands for a client is seen.
        text = re.sub(r"\$\((\w+)\)", r"${\1}", re.sub(r"(?m)^\t[@-]*+|[ \t]*+[:?]?(=)[ \t]*+", r"\1", text))
    elif text.startswith("#!"):
        is_shell = re.search(r"[/ ](?:ba|da|a|k|z)?sh\b", text.partition("\n")[0]) is not None
    if not is_shell and re.match(_PACKAGED, path):
        return None
    is_exact = caller.is_exact and name != "Makefile"
    return Script(text=text, is_shell=is_shell, is_exact=is_exact, folders=caller.places, variables=caller.environment)


def _package_scripts(manifest: str, caller: Script) -> list[str]:
    """The scripts of a package.json that the caller names, those that they name, and the hooks around each."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        scripts = {name: str(line) for name, line in json.loads(manifest).get("scripts", {}).items()}
        names = [word for words in caller.statements if runs_a_package(words) for word in words]
        lines: dict[str, str] = {}
        for name in names:  # It grows along the way.
            for one in {name, f"pre{name}", f"post{name}"} & (scripts.keys() - lines.keys()):
                lines[one] = scripts[one]
                names += scripts[one].split() if runs_a_package([scripts[one]]) else ()
        return list(lines.values())
    return []
