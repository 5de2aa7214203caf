"""Makes untrusted text safe to show: no control characters and, as far as can be told, no secrets.

A secret is recognised in one of five ways, each with its own module:

- `known`: it is a value from a service's environment, its command line or its `settings_files`;
- `shapes`: it looks like a credential wherever it stands;
- `assignments`: it is given to a name that marks a secret, as `vocabulary` judges names, or is a member
  of a tuple or a constructor that is (`groups`);
- `arguments`: it follows an option that takes a secret;
- `keys` and `blocks`: the lines around it show what it is.

`guesses` adds what only looks like a password, for text that leaves the machine.

`showing` applies them in order, and `service_names` applies the few that suit a service's name.

Redaction is idempotent, so a recording of redacted text gives the answers that the machine gave.
It takes linear time: each pattern has bounded repeats, starts only where a token starts, or consumes
all that it scans. docs/redaction.md describes the result.
"""

from .arguments import without_command
from .blocks import mask_across_lines
from .known import environment_mask, secret_arguments
from .service_names import has_stand_in, shown_name, with_stand_ins
from .showing import excerpt, one_line, redact, redact_lines
from .text import MASK, printable, shorten
from .vocabulary import is_secret_name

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
