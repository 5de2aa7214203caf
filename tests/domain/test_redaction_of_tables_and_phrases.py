"""Secrets whose own key is harmless, that hold spaces, or that only look like one."""

import pytest

from agent_nurse.domain.redaction import redact, redact_lines, with_stand_ins
from agent_nurse.domain.redaction.known import worth_sharing
from agent_nurse.domain.redaction.settings_files import file_variables
from agent_nurse.domain.redaction.shapes import mask_guesses


@pytest.mark.parametrize(
    "text",
    [
        '"credentials": {"user":"bob","current":"§","more":{"x":"§"}}, "host":"db"',
        "secret: { current: '§', previous: '§' }, port: 5",
        "passwords: {0: '§', db: '§'} were refused",
        '{"password":{"value":"§","type":"plain"},"msg":"bad"}',
        "[passwords] => Array ( [0] => § [1] => § ) [x] => 1",
        "    [passwords] => Array\n        (\n            [0] => §\n        )\n\n    [mode] => fast",
        "  secrets: {\n    a: '§',\n    more: {\n      b: '§'\n    },\n    c: '§',\n    user: 'bob'\n  },\n  x: 'y'",
        "loaded credentials: {\n  a: '§'\n}\n  x: 'y'",
        '12:00:00:   "credentials": {\n12:00:00:     "a": "§"\n12:00:00:   },\n12:00:00:   "b": "c"',
        "secrets:\n  db: §\n  user: bob\nother:\n  a: b",
        "command: { name: 'auth', args: [ '§' ] }",
        "  command: {\n    name: 'auth',\n    args: [ '§' ]\n  }",
        "token: { error: 'invalid_grant', error_description: 'It has been revoked.' }",
        "failed to get token:\n  Error: connect ECONNREFUSED 127.0.0.1:80",
    ],
)
def test_each_member_of_a_table_under_a_secrets_name(text):
    shown = text.replace("§", "[redacted]")
    assert redact_lines(text.replace("§", "plumtree").split("\n")) == shown.split("\n")
    assert redact(shown) == shown


@pytest.mark.parametrize("secret", ["plumtree", "purple running monkey", "Plum Tree 77!"])
@pytest.mark.parametrize(
    "text",
    [
        "password=§",
        "DB_PASSWORD=§ DB_HOST=db",
        "password: §, user: bob",
        "password=§ failed: connection refused",
        "password=§ Connection refused",
        "password=§ too many connections",
        "api_key=§ returned 401 Unauthorized",
        "reading password: § was refused",
    ],
)
def test_a_value_with_spaces_ends_where_the_sentence_goes_on(text, secret):
    assert redact(text.replace("§", secret)) == text.replace("§", "[redacted]")


def test_a_colon_ends_a_value_with_spaces():
    assert redact("secret=purple running monkey: permission denied") == "secret=[redacted]: permission denied"


@pytest.mark.parametrize(
    "line", ['X="§" # live', "X='§'# live", "X=§ # live", "X=§#live", "X=`§`", "X: §", "export X = §", "\ufeffX=§\r"]
)
def test_a_dotenv_value_is_known_however_it_is_typed(line):
    assert ("X", "plumtree") in file_variables(line.replace("§", "plumtree") + "\n")


def test_a_log_file_that_is_named_after_a_command_with_a_plain_token():
    assert "letmein" not in with_stand_ins("/srv/logs/node-app.js-token-letmein-out.log")


@pytest.mark.parametrize(
    "word", ["Zk3vQ9xLm2", "hunter2hunter2", "Summer2024!", "s3cr3t-value", "9f3b2c1d4e5a6b7c", "ab/Cd9+xY3z/QwErTy=="]
)
def test_what_looks_like_a_password_is_masked_on_a_guess(word):
    assert mask_guesses(f"could not use {word}.") == "could not use [redacted]."
    assert mask_guesses(f"could not use {word}.", [f"docker:{word}"]).count("[redacted]") == ("/" in word)


@pytest.mark.parametrize(
    "text",
    [
        "No module named 'psycopg2' in /opt/app3x9z1q/lib/python3.11",
        "2026-12-31T15:11:13Z ORA-00942 ERR_HTTP2_STREAM_ERROR at 0x7ffd3a9c utf8mb4",
        "Unknown collation utf8mb4_0900_ai_ci on manylinux2014_x86_64",
        "getaddrinfo ENOTFOUND db7x2k9q.eu-west-1.example.org for shop-web-1 in container 3f9a2c1b7d4e",
    ],
)
def test_evidence_is_no_guess(text):
    assert mask_guesses(text) == text


def test_an_id_or_a_numbered_word_is_a_guess_only_beside_a_login():
    assert mask_guesses("login failed with plum-orchard-77") == "login failed with [redacted]"
    assert mask_guesses("no plum-orchard-77 here") == "no plum-orchard-77 here"


def test_what_another_log_may_say_for_its_own_reasons_is_not_shared():
    secret = {"DB_PW": "letmein", "UPSTREAM": "plain-looking", "HOOK_URL": "https://a.example/x7Kq92mfZ4"}
    everyday = {
        "POSTGRES_PASSWORD": "postgres",
        "MQ_PASSWORD": "rabbit",
        "MAX_TOKENS": "4096",
        "PEER": "db.internal:5432",
        "API_URL": "http://localhost:3000/v1",
        "POSTGRES_DB": "shop_production",
        "UNIT": "rabbit.service",
        "INVOCATION_ID": "39f53479d3a045ac8e11786248231fbf",
        "AWS_REGION": "eu-west-1",
    }
    assert dict(worth_sharing([*(secret | everyday).items()], "rabbit.service")) == secret
