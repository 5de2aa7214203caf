"""The script that sends one message through Apprise, and answers with its exit code alone.

As a process of its own it can be ended when it hangs, and Apprise's log, which quotes URLs, reaches no handler of
the caller's. Its input is JSON: the `url`, the `letter` or null to only verify the URL, and the caller's module `path`.
"""

import json
import sys

NOT_SENT, NOT_INSTALLED, BAD_URL = 1, 3, 4


def send(url: str, letter: dict[str, str] | None) -> int:
    try:
        import apprise
    except ImportError:
        return NOT_INSTALLED
    if (service := apprise.Apprise.instantiate(url)) is None:
        return BAD_URL
    if letter is None:
        return 0
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        # A service with a smaller limit than a chat's would otherwise refuse the same message for ever.
        service.overflow_mode = apprise.OverflowMode.SPLIT
    if getattr(service, "action", None) == "map":
        # Opsgenie and Jira would take a recovery for the closing of an alert, find none, and drop it without a word.
        vars(service)["action"] = "new"
    sent = apprise.Apprise(service).notify(
        letter["text"],
        title=letter["title"] if service.title_maxlen > 0 else "",  # Else it would be repeated above the text.
        notify_type=apprise.NotifyType(letter["tone"]),
        body_format=apprise.NotifyFormat.MARKDOWN,
    )
    return 0 if sent else NOT_SENT


if __name__ == "__main__":
    request = json.load(sys.stdin)
    sys.path[:] = request["path"]
    sys.exit(send(request["url"], request["letter"]))
