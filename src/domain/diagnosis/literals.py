"""Finds text that a regular expression cannot match without.

Compiling several hundred patterns costs more than the rest of a diagnosis. A pattern is compiled only
when one of its literals occurs in the log, and is run only on the lines where it does.
"""

import re

_TOKEN = re.compile(r"\\x..|\\u....|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|.", re.S)


def required_literals(pattern: str) -> tuple[str, ...]:
    """One lower-case literal for each top-level alternative; every match holds one of them.

    An alternative with no literal outside its groups gives "", which every line holds.
    """
    if re.match(r"\(\?[a-z]*x", pattern):
        return ("",)
    alternatives: list[list[str]] = [[""]]
    depth = 0
    for token in _TOKEN.findall(pattern):
        runs = alternatives[-1]
        depth += (token == "(") - (token == ")")
        if depth:
            if runs[-1]:
                runs.append("")
        elif token == "|":
            alternatives.append([""])
        elif token in "?*" or (token[0] == "{" and len(token) > 1):
            runs[-1] = runs[-1][:-1]
            runs.append("")
        elif len(token) == 1 and token not in ".^$+)":
            runs[-1] += token
        elif len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
            runs[-1] += token[1]
        else:
            runs.append("")
    return tuple(dict.fromkeys(max(runs, key=len).lower() for runs in alternatives))
