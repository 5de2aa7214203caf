"""Reads the scripts that a command names, and those that they name in turn. Nothing of them is shown or recorded."""

import fnmatch
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from posixpath import basename, dirname, isabs, join
from typing import NamedTuple

from ...domain.repair.calls import Script, is_a_program, is_literal
from ...domain.timeline.scripts import runs_a_package
from ...ports import Host, HostError
from ...ports.host import dates_of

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
_OWN_PATH = r""""?\$(?:0|\{0\}|\{?BASH_SOURCE(?:\[0\])?\}?)"?"""
_OWN_FOLDER = (
    rf"""(?:\$\(|`)dirname (?:-- )?(?:{_OWN_PATH}|"?\$\((?:readlink -[fe]|realpath) (?:-- )?{_OWN_PATH}\)"?) ?[)`]"""
    r"|\$\{(?:0|BASH_SOURCE(?:\[0\])?)%/\*\}"
)
"""The ways in which a shell script names its own folder."""
_PACKAGED = r"(?:/usr)?/(?:s?bin|lib\w*|share)/|.*/(?:node_modules|site-packages)/"


class Scripts(NamedTuple):
    """A command, then its scripts. They are not `whole` if one could not be read, or there were too many."""

    found: Sequence[Script]
    whole: bool


def with_its_scripts(host: Host, command: Script, clients: str) -> Scripts:
    """A program whose name matches `clients` is not read, although it may be a script."""
    found, seen, whole = [(command, "")], set[str](), True
    for script, own_path in found:  # It grows along the way.
        mentions = list(_mentions_in(host, script, own_path))
        paths = {path: path for one in mentions for path in one.paths if not re.fullmatch(clients, basename(path))}
        try:
            there = dates_of(host, dict(list(paths.items())[:_MOST_PATHS])).found if paths else {}
        except HostError:
            there, whole = {}, False
        files = there.values()
        whole &= len(paths) <= _MOST_PATHS
        whole &= all(not one.must_be_found or any(path in there for path in one.paths) for one in mentions)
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


class _Mention(NamedTuple):
    """The `paths` that one word may mean, most of which do not exist.

    A shell script that is run from a place which is not spelt out `must_be_found` among them, or else it is unread.
    """

    paths: Sequence[str]
    must_be_found: bool = False


def _mentions_in(host: Host, script: Script, own_path: str) -> Iterator[_Mention]:
    """Whatever may be a script that it runs."""
    variables = script.environment
    near = [*script.folders, *script.places, *filter(None, [dirname(own_path)])]
    named = [value for value in variables.values() if isabs(value) and is_literal(value) and ":" not in value]
    on_the_path = [one for one in f"{variables.get('PATH', '')}:{_PATH}".split(":") if isabs(one)]

    def paths_of(word: str, *further: str) -> list[str]:
        if not is_literal(word):  # Such as "$ROOT/stop.sh".
            ending = re.search(r"(?:/[\w.@+-]++)*+$", word[-300:])
            return [folder + ending[0] for folder in (*near, *named) if ending and ending[0]]
        if isabs(word):  # Its quotes are gone, so a path with spaces is several words.
            return [" ".join([word, *further[:more]]) for more in range(3)]
        return [join(folder, word) for folder in (*near, *(() if "/" in word else on_the_path))]

    for written in script.statements:
        words = [_expanded(word, variables) for word in written]
        if not script.is_shell:
            runs = (
                word for n, word in enumerate(words) if word.endswith(_SHELL_ENDINGS) or (not n and "/bin/" in word)
            )
            yield from (_Mention(paths_of(word)) for word in runs)
            continue
        yield _Mention([join(folder, "Makefile") for folder in near if "make" in map(basename, words)])
        yield _Mention([join(folder, "package.json") for folder in near if runs_a_package(written)])
        for n, word in enumerate(words):
            is_a_program_here = is_a_program(written, n)
            if n and words[n - 1] == "-m" and is_literal(module := word.replace(".", "/")):
                yield _Mention([join(folder, module + end) for folder in near for end in (".py", "/__main__.py")])
            elif (words[0] == "for" and "/" in word and "*" in basename(word)) or (n and "run-parts" in words[0]):
                folder, pattern = (dirname(word), basename(word)) if "*" in word else (word, "*")
                yield _Mention([path for one in paths_of(folder) for path in _programs_in(host, one, pattern)])
            elif word.endswith(_ENDINGS) or is_a_program_here:
                is_placed = is_literal(word) and (isabs(word) or bool(script.places))
                is_run = is_a_program_here and "=" not in written[n] and not {".", "source"} & set(words[:n])
                must_be_found = is_run and word.endswith(_SHELL_ENDINGS) and not is_placed
                yield _Mention(paths_of(word, *words[n + 1 : n + 3]), must_be_found)


def _expanded(word: str, variables: Mapping[str, str]) -> str:
    """With the variables that are known, and without the name of an option or a variable that it is given to."""
    word = re.sub(r"\$\{?(\w+)\}?", lambda one: variables.get(one[1], one[0]), re.sub("^~", "$HOME", word))
    return word.rpartition("=")[2]


def _programs_in(host: Host, folder: str, pattern: str) -> Iterator[str]:
    """The hooks in a folder: its shell scripts, and the files with no ending that may be run."""
    with suppress(HostError):
        for name in fnmatch.filter(host.listdir(folder), pattern)[: 2 * _MOST_SCRIPTS]:
            if name.endswith(_SHELL_ENDINGS) or ("." not in name and host.stat(join(folder, name)).mode & 0o111):
                yield join(folder, name)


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
    text = re.sub(_OWN_FOLDER, lambda _: dirname(path), text) if is_shell else text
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
