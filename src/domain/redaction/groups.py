"""Finds the secrets in a tuple, a table or a constructor that is given to a secret's name: `auth=('bob', 'x')`.

Nothing tells which member is the secret, so each is masked unless a key says that it is something else.
"""

import re

from .text import MARK, QUOTED, Span, compiled
from .vocabulary import is_common_field, is_harmless_member, is_hidden, is_secret_name

_STRING = r"[bru]?\\{0,3}+[\"']"
_CONSTRUCTOR = r"(?:new |[&<])?[A-Za-z][A-Za-z_.:\\]{0,63}+\d?(?<!Error)(?<!Err)(?<!Exception)"
_TO_THE_BRACKET = r"[^()\[\]{}\n]{0,200}+[)\]}]"
_MEMBERS = (
    rf" ?[(\[]?(?:{_STRING}|{MARK}[, ]"
    rf"|[^\s,()\[\]]{{1,128}}+,(?: ?{_STRING}| ?{MARK}| {_TO_THE_BRACKET})"
    r"|(?!(?i:bearer|basic|token) )\w{1,64}+[ ,][A-Za-z]{1,64}+\d[^\s)\]}]{0,64}+[)\]}](?!\w))"
)
# A password may hold brackets, and a remark may stand in them, so what follows the bracket must look like members.
_OPENING = (
    rf"(?:[Aa]rray(?:\\n| )*+\((?:\\n| )*+|array\(\d++\) \{{)(?= ?(?:\[|{_STRING}))"  # PHP
    rf"|{_CONSTRUCTOR}[({{](?=\w{{1,40}}+ ?[=:] ?{_STRING})"  # Keyword arguments
    rf"|(?!{MARK})(?:{_CONSTRUCTOR}[({{\[]|[(\[])(?={_MEMBERS})"
    rf"|\{{(?=[^{{}}:=\n]{{0,200}}+\}})(?={_MEMBERS})"  # A set
    r"|\{(?= ?\\{0,3}+[\"']?[\w.-]{1,64}+\\{0,3}+[\"']? ?(?::|=>?) ?\S)"  # A table
)
_PART = (
    rf"{MARK}|(?:\[?\\?[\"']?(?P<key>[\w-]++)\\?[\"']?\]? ?(?:=>|=(?![=,)\]])|:(?=[ \"'\\{{\[])|(?<=[\"']):))"
    r"|string\(\d++\)|(?:new )?[\w.:]*+(?P<open>[({])|(?P<list>\[)|(?P<close>[)\]}])|(?P<end>\n)"
    rf"|[bru]?{QUOTED}|(?P<word>[^\s,()\[\]{{}}]++)"
)


def group_at(text: str, start: int) -> re.Match[str] | None:
    """The opening of the group that begins at `start`, up to its bracket."""
    return compiled(_OPENING).match(text, start)


def secrets_in_group(text: str, start: int, name: str) -> tuple[list[Span], int]:
    """The members to mask from `start`, inside the bracket of the group `name`, and where that or its line ends."""
    spans: list[Span] = []
    depth, key = 1, ""
    for part in compiled(_PART).finditer(text, start):
        depth += bool(part["open"] or part["list"]) - bool(part["close"])
        if not depth or part["end"]:
            return spans, part.end()
        member = "inside" if part["quote"] else "word"
        harmless = is_harmless_member(key, name)
        if part[member] and not harmless and is_hidden(part[member]) and not _is_a_variable(part):
            spans.append(part.span(member))
        key = part["key"] or (key if part[0].startswith("string(") else "")
    return spans, len(text)


def _is_a_variable(part: re.Match[str]) -> bool:
    """Whether a member only names a value, as in a traceback's `auth=(user, password)` or `getenv("DB_PASSWORD")`."""
    if part["quote"]:
        return bool(compiled(r"[A-Z]++(?:_[A-Z]++)++").fullmatch(part["inside"])) and is_secret_name(part["inside"])
    return is_common_field(part["word"]) or part["word"] in ("password", "token", "secret")
