"""Untrusted text in a chat message."""

import pytest

from agent_nurse.presentation.chat.layout import prose, quoted

BREAK = "\N{ZERO WIDTH SPACE}"


@pytest.mark.parametrize(
    "text",
    [
        "getty@tty1.service",
        "Cannot find module '@scope/package'",
        "__init__.py: 2 * 3 * 4 ~~a~~ ||b|| C:\\temp\\",
        "open /srv/report.pdf: 3 < 4 <= 5",
        "connect to http://127.0.0.1:8080/health",
    ],
)
def test_what_a_code_span_protects_can_be_copied_as_it_was(text):
    assert quoted(text) == f"`{text}`"


@pytest.mark.parametrize(
    ("text", "acted_on"),
    [
        ("hello@everyone", "@everyone"),
        ("ask @sam", "@sam"),
        ("<@U1>", "<@"),
        ("<!channel>", "<!"),
        ("<https://example.com|docs>", "<h"),
        ('<img src="https://example.com/a.png">', "<img"),
        ("![a](https://example.com/a.png)", "]("),
        ("Media: /srv/report.pdf", "Media:"),
        ("[[audio_as_voice]]", "[["),
    ],
)
def test_what_is_acted_on_even_in_a_span_is_broken_and_looks_the_same(text, acted_on):
    assert acted_on not in quoted(text)
    assert quoted(text).replace(BREAK, "") == f"`{text}`"


def test_nothing_leaves_the_span():
    assert quoted("a` **b**\n```\n# c\x1b[31m") == "`a' **b** ''' # c`"
    assert quoted("") == "` `"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Port 3000 isn't free (port_in_use, 95%) at 03:15.", "Port 3000 isn't free (port_in_use, 95%) at 03:15."),
        ("Run `ss -ltnp 'sport = :80'`, then stop it.", "Run `ss -ltnp 'sport = :80'`, then stop it."),
        ("It needs '/srv/report.pdf'.", "It needs '`/srv/report.pdf`'."),
        ("See example.com, *now* or __never__", "See `example.com`, `*now*` or `__never__`"),
        ("a` b\n# c", "`a'` b `#` c"),
        ("`a``b`", "`'a''b'`"),
        ("MEDIA: `/srv/report.pdf`", f"MEDIA{BREAK}: `/srv/report.pdf`"),
        ("tell @everyone!", f"tell `@{BREAK}everyone`!"),
    ],
)
def test_in_a_sentence_only_plain_words_are_left_outside_a_span(text, shown):
    assert prose(text) == shown
