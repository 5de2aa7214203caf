"""Masks words that only look like a password, in text that is about to leave the machine.

A secret that no service holds any longer, or that is kept where nurse does not look, has nothing else to give it away.
The price is that an id may be masked too, so a log that a person reads at a terminal is spared this.
"""

import re
from collections.abc import Collection

from .text import MARK, MASK, compiled
from .vocabulary import is_encoded, is_path

# A part of a path, of a host name or of a dotted name is no candidate, and neither is a field's name.
_WORD = rf"{MARK}|(?<![\w./\\@+#-])[A-Za-z\d][\w!#$%^&*+~-]{{7,}}+=*+(?![./\\=(]\w|[/(])"
_BASE64 = r"(?<![\w./+-])(?=[A-Za-z+/]{0,255}+\d)[A-Za-z\d+/]{16,256}+=*+(?![\w/-]|\.\w)"
_OF_A_LOGIN = r"(?i)auth|log ?in|passw|token|secret|credential|\bkey\b|denied|reject|forbidden|\b40[13]\b"
_NO_PASSWORD = (
    r"[\d_TZ+-]++[A-Za-z]{0,3}|0x[\da-fA-F]++|[\dA-F]{8}"  # A date, a quantity or an address
    r"|[A-Z]++[_-]?\d++|[A-Z\d]++(?:_[A-Z\d]++)++"  # An error's code or a constant
    r"|[a-z][a-z\d]*+(?:_[a-z\d]{1,4}+){2,}"  # A name in short parts, such as a collation's or a platform's
    r"|\w+(?:Error|Exception|Warning)"
)
_AN_ID = r"[\da-f]{1,12}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_NUMBERED_WORD = r"(?:[A-Z]?[a-z]++|[A-Z]++)++(?:\d{1,3}(?:[A-Z]?[a-z]++)*+)?|\d{1,2}[a-z]{0,2}"


def mask_guesses(text: str, names: Collection[str] = ()) -> str:
    """Mask each word of 8 characters or more that mixes letters and digits as no name does. `names` stay.

    Where the text speaks of a login, ids and words with a number in them are masked too.
    """
    is_of_a_login = compiled(_OF_A_LOGIN).search(text) is not None

    def masked(found: re.Match[str]) -> str:
        word = found[0]
        is_mixed = any(map(str.isdigit, word)) and any(map(str.isalpha, word)) and not word.startswith("[")
        if not is_mixed or compiled(_NO_PASSWORD).fullmatch(word) or any(word in name for name in names):
            return word
        is_a_name = all(map(compiled(_NUMBERED_WORD).fullmatch, re.split(r"[_-]++", word)))
        return word if not is_of_a_login and (is_a_name or compiled(_AN_ID).fullmatch(word)) else MASK

    text = compiled(_BASE64).sub(lambda found: MASK if _is_base64(found[0]) else found[0], text)
    return compiled(_WORD).sub(masked, text)


def _is_base64(word: str) -> bool:
    """Whether a word is base64 with a slash or a plus in it, which would be taken for several words."""
    return not word.isalnum() and is_encoded(word) and not is_path(word)
