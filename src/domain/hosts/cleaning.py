"""Makes the text in a host's answer safe to show, and true when it is read on another machine.

A host speaks of its services as its own: `pm2:api`, or "run `nurse repair api restart`". Followed here, that advice
would restart this machine's `api`. So keys and nurse's commands get the host's name, and other advice says where it
is to be followed.
"""

import re
from collections.abc import Collection
from functools import lru_cache

from ..advice import Advice, ControllerReader
from ..loading import LoadError
from ..redaction import redact, shorten, shown_name
from ..services.identity import split_key

_LONGEST_TEXT = 1500
"""Characters. A line of a log is shown up to 1,000, and the longest advice has about 700."""
_READ_OF_A_TEXT = 20 * _LONGEST_TEXT
_WORD = r"[A-Za-z0-9_][\w.+-]{0,63}"
_SUGGESTION = "Did you mean "


class Cleaner:
    """Cleans one answer of the host called `host`, whose keys begin with `prefixes`.

    Each method is for one kind of text. Those that take only a certain form raise LoadError.
    """

    def __init__(self, host: str, prefixes: Collection[str] = ()) -> None:
        self.host, self._reader = host, ControllerReader(host, prefixes)
        self._odd_names: frozenset[str] = frozenset()
        any_prefix = "|".join(map(re.escape, prefixes)) or "(?!)"
        # A number after the colon makes it an address, such as docker:2375.
        self._keys = rf"(?<![\w/:.@-])(?=(?:{any_prefix}):(?!\d+(?![\w-]))[^\s/])"

    def text(self, text: str) -> str:
        """Any text, as one line."""
        if len(text) > _READ_OF_A_TEXT:  # The word that the cut falls in may be part of a secret.
            text = f"{text[:_READ_OF_A_TEXT].rpartition(' ')[0]} ..."
        return (_remembered if len(text) <= _LONGEST_TEXT else _cleaned)(text, self._odd_names)

    def word(self, text: str) -> str:
        """A supervisor, a cause or a version. It becomes part of keys and of nurse's own sentences."""
        if not _is_word(text):
            raise LoadError("must be a plain word")
        return text

    def name(self, text: str) -> str:
        """A service's name. However random it looks, it is from now on left as it is in other text."""
        name = _remembered_name(text[:1024])
        if len(name) >= 16 and len(self._odd_names) < 1000 and re.search(r"\d.*\d", name):
            self._odd_names |= {name}
        return name

    def key(self, text: str) -> str:
        """A key or a bare name, which gets the host's name before it."""
        prefix, name = split_key(text)
        return f"{self.host}/{prefix}:{self.name(name)}" if _is_word(prefix) else f"{self.host}/{self.name(text)}"

    def prefix(self, text: str) -> str:
        """What keys begin with, or a plan's token, which then says where it is to be carried out."""
        return f"{self.host}/{self.word(text)}"

    def label(self, text: str) -> str:
        """What people call a part of the host, such as "user units"."""
        return f"{self.host}/{shorten(self.text(text), 120)}"

    def report(self, text: str) -> str:
        """Sentences that may quote a log. They give no command, so only the keys in them get the host's name."""
        return self._with_keys(self.text(text))

    def prose(self, text: str) -> str:
        """nurse's own sentences, in which keys and commands get the host's name."""
        return self._rendered(self.text(text))

    def warning(self, text: str) -> str:
        """Prose that may stand among other hosts' warnings."""
        return f"{self.host}: {self.prose(text)}"

    def remedy(self, text: str) -> str:
        """How to mend something. That is done on the host, unless it gives commands and all are for this machine."""
        return self.step(text) if "`" in self.text(text) else f"On {self.host}: {self.prose(text)}"

    def step(self, text: str) -> str:
        """What the caller should do next. That is on the host only if it gives a command that cannot be typed here."""
        text = self.text(text)
        return (
            self._rendered(text)
            if self._reader.can_follow(Advice.of(text))
            else f"On {self.host}: {self._rendered(text)}"
        )

    def _rendered(self, text: str) -> str:
        text = self._reader(text)
        if text.startswith(_SUGGESTION):
            names, mark, rest = text.removeprefix(_SUGGESTION).partition("?")
            return f"{_SUGGESTION}{self.host}/{names.replace(', ', f', {self.host}/')}{mark}{self._with_keys(rest)}"
        return self._with_keys(text)

    def _with_keys(self, text: str) -> str:
        """Protocol 1 does not mark the keys in a sentence, so they are known by their prefixes."""
        return re.sub(self._keys, f"{self.host}/", text) if ":" in text else text


def _cleaned(text: str, names: frozenset[str]) -> str:
    return shorten(redact(text, names=names).replace("\n", " "), _LONGEST_TEXT)


def _is_word(text: str) -> bool:
    return (len(text) <= 64 and text.isascii() and text.isalnum()) or bool(re.fullmatch(_WORD, text, re.ASCII))


# A fleet's hosts say much the same.
_remembered, _remembered_name = lru_cache(2048)(_cleaned), lru_cache(2048)(shown_name)
