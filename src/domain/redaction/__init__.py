"""Makes untrusted text safe to show: no control characters and, as far as can be told, no secrets.

A secret is recognised in one of five ways, each with its own module:

- `known`: it is a value from a service's environment, its command line or its `settings_files`;
- `shapes`: it looks like a credential wherever it stands;
- `assignments`: it is given to a name that marks a secret, as `vocabulary` judges names;
- `arguments`: it follows an option that takes a secret;
- `keys` and `blocks`: the lines around it show what it is.

`shapes.mask_guesses` adds what only looks like a password, for text that leaves the machine.

`redact` applies in order those that need no knowledge of the service, and `service_names` applies the few that suit a
service's name. Each rule has a quick test, so that its patterns are compiled only for text that could match them.

Redaction is idempotent, so a recording of redacted text gives the answers that the machine gave.
It takes linear time: each pattern has bounded repeats, starts only where a token starts, or consumes
all that it scans. docs/secrets.md describes the result.
"""

from collections.abc import Collection, Sequence

from .arguments import has_an_option, mask_arguments, may_be_a_job, without_command
from .assignments import mask_assignments
from .blocks import mask_across_lines
from .keys import mask_keys, may_hold_a_key
from .known import environment_mask, secret_arguments
from .service_names import COMMAND_SIGNS, has_stand_in, shown_name, with_command_stand_ins, with_stand_ins
from .shapes import SIGNS, mask_random, mask_shapes, may_hold_a_token
from .text import MASK, both_ends, has_any, is_short_word, printable, shorten
from .vocabulary import HINTS, is_secret_name

__all__ = [
    "MASK",
    "environment_mask",
    "excerpt",
    "has_stand_in",
    "is_secret_name",
    "mask_across_lines",
    "one_line",
    "printable",
    "redact",
    "redact_lines",
    "secret_arguments",
    "shorten",
    "shown_name",
    "with_stand_ins",
    "without_command",
]

_MAX_PASSES = 4


def redact(text: str, *, names: Collection[str] = ()) -> str:
    """Return `text` printable, with whatever looks like a credential masked.

    `names` are the shown names of services that the text speaks of. They stay, however random they look.
    """
    text = printable(text)
    if _is_plain(text) or is_short_word(text):
        return text
    text = with_command_stand_ins(text)
    # A mask changes what stands next to it, so the rules are applied until they have nothing more to say.
    for _ in range(_MAX_PASSES):
        before = text
        if "\n" in text:
            text = mask_across_lines([text])[0]
        text = mask_random(mask_assignments(mask_arguments(mask_shapes(mask_keys(text)))), names)
        if text == before:
            break
    return text


def _is_plain(text: str) -> bool:
    """Whether it fails the quick test of every rule, as nurse's own sentences and most lines of a log do."""
    if has_any(text.lower(), (*HINTS, *SIGNS)) or has_any(text, ("\n", *COMMAND_SIGNS)):
        return False
    return not (may_hold_a_token(text) or may_hold_a_key(text) or may_be_a_job(text) or has_an_option(text))


def redact_lines(lines: Sequence[str]) -> list[str]:
    """Redact consecutive lines or entries of one log, oldest first. There is one result for each."""
    masked = mask_across_lines(lines)
    redacted = {line: redact(line) for line in set(masked)}  # A failing service repeats itself.
    return [redacted[line] for line in masked]


def one_line(text: str, limit: int = 300, *, names: Collection[str] = ()) -> str:
    """Return `text` redacted, on one line and at most `limit` characters long."""
    return shorten(" ".join(redact(text, names=names).split()), limit)


def excerpt(text: str, limit: int) -> str:
    """`one_line` for text of any size. Only its two ends can be shown, so only they are redacted."""
    return one_line(both_ends(text, limit + 4096), limit)
