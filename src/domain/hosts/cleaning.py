"""Makes the text in a host's answer safe to show, and true when it is read on another machine.

A host speaks of its services as its own: `pm2:api`, or "run `nurse repair api restart`". Followed here, that advice
would restart this machine's `api`. So keys and nurse's commands get the host's name, and other advice says where it
is to be followed.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from ..loading import LoadError
from ..redaction import redact, shorten, shown_name
from ..services.identity import split_key

_LONGEST_TEXT = 1500
"""Characters. A line of a log is shown up to 1,000, and the longest advice has about 700."""
_READ_OF_A_TEXT = 20 * _LONGEST_TEXT
_WORD = r"[A-Za-z0-9_][\w.+-]{0,63}"
_ABOUT_A_SERVICE = "repair|triage|status|logs|timeline|history|mute|unmute"
_NAMES_A_HOST = r"nurse (?:list --host (\S+)|(?:\w+ )?'?([\w.-]+)/)"
_SUGGESTION = "Did you mean "


class Cleaner:
    """For one answer of the host called `host`, whose keys begin with `prefixes`. Each method cleans one kind of text.

    Those that take only a certain form raise LoadError.
    """

    def __init__(self, host: str, prefixes: Iterable[str] = ()) -> None:
        self.host = host
        self._odd_names: frozenset[str] = frozenset()
        any_prefix = "|".join(map(re.escape, prefixes)) or "(?!)"
        # A number after the colon makes it an address, such as docker:2375.
        self._keys = rf"(?<![\w/:.@-])(?=(?:{any_prefix}):(?!\d+(?![\w-]))[^\s/])"
        self._commands = rf"`nurse (?:(?:{_ABOUT_A_SERVICE}) '?+(?![-`])|'?+(?=(?:{any_prefix}):))"

    def text(self, text: str) -> str:
        """Any text, as one line."""
        if len(text) > _READ_OF_A_TEXT:  # The word that the cut falls in may be part of a secret.
            text = f"{text[:_READ_OF_A_TEXT].rpartition(' ')[0]} ..."
        return (_remembered if len(text) <= _LONGEST_TEXT else _cleaned)(text, self._odd_names)

    def word(self, text: str) -> str:
        """A supervisor, a cause or a version. It becomes part of keys and of nurse's own sentences."""
        if not re.fullmatch(_WORD, text, re.ASCII):
            raise LoadError("must be a plain word")
        return text

    def name(self, text: str) -> str:
        """A service's name. However random it looks, it is from now on left as it is in other text."""
        name = shown_name(text[:1024])
        if len(name) >= 16 and len(self._odd_names) < 1000 and re.search(r"\d.*\d", name):
            self._odd_names |= {name}
        return name

    def key(self, text: str) -> str:
        """A key or a bare name, which gets the host's name before it."""
        prefix, name = split_key(text)
        is_qualified = re.fullmatch(_WORD, prefix, re.ASCII)
        return f"{self.host}/{prefix}:{self.name(name)}" if is_qualified else f"{self.host}/{self.name(text)}"

    def prefix(self, text: str) -> str:
        return f"{self.host}/{self.word(text)}"

    def label(self, text: str) -> str:
        """What people call a part of the host, such as "user units"."""
        return f"{self.host}/{shorten(self.text(text), 120)}"

    def token(self, text: str) -> str:
        """A plan's token, which then says where it is to be carried out."""
        return self.prefix(text)

    def prose(self, text: str) -> str:
        """nurse's own sentences, in which keys and commands get the host's name."""
        text = self.text(text)
        if "`nurse " in text:
            text = re.sub(self._commands, lambda found: f"{found[0]}{self.host}/", text)
            text = re.sub(r"`nurse list(?=[ `])", f"`nurse list --host {self.host}", text)
        if text.startswith(_SUGGESTION):
            names, mark, rest = text.removeprefix(_SUGGESTION).partition("?")
            return f"{_SUGGESTION}{self.host}/{names.replace(', ', f', {self.host}/')}{mark}{self._with_keys(rest)}"
        return self._with_keys(text)

    def _with_keys(self, text: str) -> str:
        return re.sub(self._keys, f"{self.host}/", text) if ":" in text else text

    def warning(self, text: str) -> str:
        """Prose that may stand among other hosts' warnings."""
        return f"{self.host}: {self.prose(text)}"

    def advice(self, text: str) -> str:
        """How to mend something. That is done on the host, unless it gives commands and all are for this machine."""
        prose = self.prose(text)
        return prose if "`" in prose and self._is_for_here(prose) else f"On {self.host}: {prose}"

    def step(self, text: str) -> str:
        """What the caller should do next. That is on the host only if it gives a command that does not name it."""
        prose = self.prose(text)
        return prose if self._is_for_here(prose) else f"On {self.host}: {prose}"

    def _is_for_here(self, prose: str) -> bool:
        """Whether each command in it is nurse's and names the host. Typed there, such a one would find nothing."""
        named = (re.match(_NAMES_A_HOST, one) for one in prose.split("`")[1::2])
        return all(found and self.host in found.groups() for found in named)


def _cleaned(text: str, names: frozenset[str]) -> str:
    return shorten(redact(text, names=names).replace("\n", " "), _LONGEST_TEXT)


_remembered = lru_cache(2048)(_cleaned)  # A fleet's hosts say much the same.
