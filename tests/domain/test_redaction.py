import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_nurse.domain.redaction import environment_mask, one_line, redact

BODY = "a1B2c3D4e5F6g7H8i9J0"
SECRETS = [
    ("postgres://app:{}@db:5432/x", "hunter"),
    ("redis://:{}@cache", "p/ss@w0rd"),
    ("https://{}@git.example.com/repo", BODY),
    ("app:{}@tcp(db:3306)/x", "hunter"),
    ("GET https://api.telegram.org/bot{}/getUpdates", f"123456789:{BODY}{BODY[:15]}"),
    ("login {} refused", f"M{BODY}abc.Gabcde.{BODY}abcdefg"),
    ("https://discord.com/api/webhooks/1234/{}", "abc-def"),
    ("Incorrect API key provided: {}.", f"sk-proj-{BODY}"),
    ("using {}", f"ghp_{BODY}"),
    *(("using {}", prefix + "abcdefghijklmnopqrstuvwxyz") for prefix in ("ghp_", "sk-", "sk_live_", "npm_", "Bearer ")),
    *((line, "hunter") for line in ("curl -u me:{} x", "mysql -uroot -p{}", "<dbPassword>{}</dbPassword>", "Pwd={};")),
    ("apikey {} refused", "abcdef123456"),
    ("using {}", f"xoxb-1234-{BODY}"),
    ("using {}", "AKIA" + BODY[:16].upper()),
    ("jwt {}", f"eyJ{BODY}.eyJ{BODY}.sig"),
    ("Authorization: Bearer {}", "abc.def-123"),
    ("Authorization: Basic {}", "dXNlcjpwYXNz"),
    ("DB_PASSWORD={} started", "hunter"),
    ("password: {} was refused", "hunter"),
    ("password='{}'", "two words"),
    ('{{"api_key": "{}", "n": 1}}', "hunter"),
    ('msg="{{\\"token\\":\\"{}\\"}}"', "hunter"),
    ("{{ clientSecret: '{}' }}", "hunter"),
    ("SECRET_KEY_BASE={}", "hunter"),
    ("/callback?access_token={}&x=1", "hunter"),
    ("/v1/models?key={}", "hunter"),
    ("run --password {} --verbose", "hunter"),
    ("Cookie: {}", "sid=abc123"),
    ("pass\x1b[0mword={}", "hunter"),
    ("rejected {}", "0123456789abcdef0123456789abcdef"),
    ("-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n-----END", BODY),
    ("{}", (BODY * 4)[:62] + "+/"),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_secrets_are_masked(template, secret):
    masked = redact(template.format(secret))
    assert secret[-6:] not in masked
    assert redact(masked) == masked


@pytest.mark.parametrize(
    "line",
    [
        "KeyError: 'DISCORD_TOKEN'",
        "missing secret: JWT_SECRET",
        "Access denied for user 'app'@'localhost' (using password: NO)",
        "SyntaxError: Unexpected token: }",
        "failed to get token: dial tcp 127.0.0.1:443: connection refused",
        "open /run/secrets/db_password: permission denied",
        "TOKEN_FILE=/run/token max_tokens=4096",
        "connect http://localhost:8080/@scope/pkg",
        "Cannot find module '/srv/app/node_modules/.pnpm/better-sqlite3@7.6.2/index.js'",
        "org.springframework.beans.factory.UnsatisfiedDependencyException: Error creating bean",
        "Basic authentication failed; Bot connected",
        "token-refresher.service",
        "npm_config_registry PWD=/srv/app",
    ],
)
def test_evidence_is_left_alone(line):
    assert redact(line) == line


PIECES = ["token", "=", ": ", '"', "'", " ", "://", "@", "Bearer ", BODY, "\x1b[", "m", "\n", "password", "x", "\\"]


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_becomes_one_short_printable_line(text):
    line = one_line(text, 50)
    assert len(line) <= 50
    assert not any(ord(char) < 32 or 0x7F <= ord(char) < 0xA0 or char == "\u202e" for char in line)
    line.encode()


def test_a_services_own_values_are_masked_by_name():
    environment = {
        "UPSTREAM": "plain-value",
        "PASSWORD": "test",
        "PORT": "3000",
        "MODE": "production",
        "D": "/srv/data",
    }
    text = "plain-value, test, latest, 3000, production, /srv/data"
    masked = "[env:UPSTREAM], [env:PASSWORD], latest, 3000, production, /srv/data"
    assert environment_mask(environment)(text) == masked == redact(masked)


def test_a_log_line_cannot_make_a_gateway_attach_a_file():
    assert "MEDIA:" not in redact("Error: MED\x00IA:/srv/private.pdf")


@pytest.mark.parametrize(
    ("name", "value", "logged"),
    [
        ("DATABASE_URL", "postgres://bob:swordfish@db/x", "swordfish"),
        ("ADMIN_PWD", "letmeout", "letmeout"),
        ("SMTP_PW", "letmein", "letmein"),
        ("PIN_CODE", "482913", "482913"),
        ("SECRET", 'a"b@c/d e9', 'a\\"b@c/d e9'),
        ("SECRET", 'a"b@c/d e9', "a%22b%40c%2Fd%20e9"),
    ],
)
def test_a_value_is_masked_in_the_forms_that_programs_log(name, value, logged):
    assert environment_mask({name: value})(f"got {logged}.") == f"got [env:{name}]."
