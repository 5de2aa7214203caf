"""Judges names and values: which names mark a secret, and which values are prose, paths or random text.

A name is split into words, so `DB_PW`, `db-pw` and `dbPw` are one case. It marks a secret if one of its
words does, unless its last word shows that it only describes one, as in `TOKEN_FILE` or `TokenError`.
"""

from functools import lru_cache
from typing import Literal

from .text import compiled, is_masked

Marking = Literal["secret", "perhaps", "no"]
"""What a name says of its value. "perhaps" is for a name like `token_github`, or like `TokenRefresher`."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


HINTS = (
    *("pass", "pw", "psw", "psk", "secret", "token", "key", "auth", "cred", "cookie", "sig", "sess", "sid", "dsn"),
    *("salt", "pepper", "jwt", "otp", "mnemonic", "code=", "pin"),
)
"""Lower-case text has one of these if it holds any name that marks a secret."""

_SECRET_WORDS = _set("pw pws psw pswd psk creds secrets passwords authorization cookies signature dsn mnemonic")
# These count at the end of a longer word too, since names are often run together: PGPASSWORD, authtoken.
_SECRET_ENDINGS = (
    *("password", "passwd", "passphrase", "passcode", "pass", "pwd", "secret", "token", "credential", "credentials"),
    *("cookie", "sessionid", "sessid", "dbpw", "rootpw", "bindpw", "adminpw", "masterauth"),
)
_ORDINARY_WORDS = _set("bypass compass surpass trespass overpass lowpass highpass multipass oldpwd")
# These mark a secret only as a name's last word: `redis_auth`, but not `auth_method`.
_SECRET_LAST_WORDS = _set("auth salt pepper jwt otp totp")
_SECRET_PAIRS = _set("session.id connect.sid auth.code pin.code auth.header api.tokens access.tokens")
_KEY_KINDS = "api|access|private|priv|secret|signing|encryption|master|license|auth|account|app|session|ssh"
_ORDINARY_KEYS = _set(
    "primary foreign unique duplicate public pub cache sort partition routing idempotency object row index lookup "
    "group map hot host missing unknown invalid config translation s3 redis lock job queue message"
)
_DESCRIBING = _set(
    "file files filename path dir directory folder url uri endpoint host port domain type kind count limit name names "
    "length len size ttl timeout lifetime age interval expiry expires expired expiration at in error exception warning "
    "failed failure required enabled disabled policy mode method algorithm alg format provider issuer audience "
    "env var stdin prompt field usage used status source version scope scopes rounds secure"
)
_STILL_THE_VALUE = _set("key value val base hash hex b base64 raw plain text string str data old new confirmation")
_COMMON_FIELD = (
    r"(?i)server|host|port|database|db|dbname|user(?:[ _]?(?:name|id))?|uid|email|ssl\w*|encrypt|\w*timeout|driver"
    r"|initial catalog|data source|trust\w+|endpoint\w*|(?:grant|client|redirect)_\w+|scope|status|code|error"
)


def words_of(name: str) -> list[str]:
    """The words of a name in any style, in lower case and without numbers."""
    return [word.lower() for word in compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall(name)]


@lru_cache(maxsize=4096)
def describes(name: str) -> bool:
    """Whether the last word of `name` says that it holds a fact about something, such as its file or its size."""
    return not _DESCRIBING.isdisjoint(words_of(name)[-1:])


def is_common_field(name: str) -> bool:
    """Whether `name` is a field that stands beside a password and holds none, such as `user` or `host`."""
    return compiled(_COMMON_FIELD).fullmatch(name) is not None


def is_harmless_member(key: str, table: str) -> bool:
    """Whether `key`, in a table that has a secret's name, holds no secret. In `passwords`, `db` is the database's."""
    if describes(key) or compiled(r"(?i)error|message|description|reason|detail").search(key):
        return True
    is_one_of_many = compiled(r"(?i)(?:secret|password|token|key)s$").search(table) and "user" not in key.lower()
    return is_common_field(key) and not is_one_of_many


@lru_cache(maxsize=4096)
def marking(name: str) -> Marking:
    """What `name` says of its value."""
    # Of a dotted name only the end counts, or `token.js` and `secrets.service` would mark secrets.
    *outer, inner = name.split(".")
    words = words_of(inner)
    if outer and inner.lower() in ("key", "value", "sid", "id"):
        words = words_of(outer[-1]) + words
    if not words or words[-1] in _DESCRIBING:
        return "no"
    if words[-1] in _SECRET_LAST_WORDS or ".".join(words[-2:]) in _SECRET_PAIRS:
        return "secret"
    for at in reversed(range(len(words))):
        if _marks_a_secret(words[at], words[at - 1] if at else ""):
            return "secret" if _STILL_THE_VALUE.issuperset(words[at + 1 :]) else "perhaps"
    return "no"


def _marks_a_secret(word: str, before: str) -> bool:
    if word == "key":
        return bool(before) and before not in _ORDINARY_KEYS
    if word.endswith(("key", "keys")):
        return compiled(rf"(?:{_KEY_KINDS})keys?$").search(before + word) is not None
    if word == "pass" and before in ("proxy", "fastcgi", "uwsgi", "first", "second"):
        return False
    return word in _SECRET_WORDS or (word.endswith(_SECRET_ENDINGS) and word not in _ORDINARY_WORDS)


def is_secret_name(name: str) -> bool:
    """Whether a value that is given to `name` should be taken for a secret."""
    return len(name) <= 128 and marking(name) != "no"


# Words that follow "token:" or "password:" in an error message, and that the diagnosis needs.
_PROSE = (
    r"(?i)(?:no|yes|not|none|null|nil|undefined|true|false|empty|unset|missing|required|invalid|expired|bad"
    r"|revoked|failed|error|unauthorized|forbidden|permission|unable|cannot|must|is|the|field|parameter"
    r"|expected|notpresent|invalid_grant|x509|timeout|environment|read-only|unbound|[45]\d\d|[^\w]++"
    r"|(?-i:EOF|E[A-Z]{4,14}|[A-Z][A-Za-z]{2,40}(?:Error|Exception)))[.,:;)]*+"
)


def is_prose(value: str) -> bool:
    """Whether `value` is a word that error messages put where a secret would stand."""
    return compiled(_PROSE).fullmatch(value) is not None


_ROOTS = "etc|run|var|home|root|srv|opt|usr|tmp|mnt|media|dev|proc|sys|nix|snap|data|app|secrets?|certs?|keys|Users"


def is_path(value: str) -> bool:
    """Whether `value` is plainly a file's path. A leading slash is not enough: base64 can begin with one."""
    if "/" not in value and "." not in value:
        return False
    if compiled(r"[\w./-]+\.(?:pem|key|crt|cer|p12|pfx|jks|json|txt|ya?ml)").fullmatch(value):
        return True
    if not compiled(r"(?:~|\.\.?)?/[\w./@%:+ -]*+").fullmatch(value):
        return False
    return compiled(rf"^[~.]|^/(?:{_ROOTS})(?:/|$)|/\.[a-z]|\.[a-z][a-z\d]{{1,7}}$").search(value) is not None


def is_hidden(value: str) -> bool:
    """Whether a value in a secret's place is to be masked. Paths and words such as "undefined" are evidence."""
    return not (is_masked(value) or is_prose(value) or is_path(value))


def is_encoded(value: str) -> bool:
    """Whether `value` has the many capitals of base64. Random base64 has 40%, and camel case stays under 20%."""
    return 5 * sum(map(str.isupper, value)) >= len(value) and not value.isupper()


def is_generated(value: str) -> bool:
    """Whether `value` mixes letters and digits as passwords do, and as addresses, versions and `worker-2` do not."""
    if len(value) < 8 or not (any(map(str.isdigit, value)) and any(map(str.isalpha, value))):
        return False
    if not compiled(r"[\w+/=!@#$%^&*~-]++").fullmatch(value) or is_path(value):
        return False
    return not compiled(r"[A-Za-z_/@-]++\d{1,2}(?:[/-][a-z/-]*+)?|[\d_TZ-]++[A-Za-z]{0,3}").fullmatch(value)
