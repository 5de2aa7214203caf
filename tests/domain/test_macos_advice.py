"""The built-in advice names commands that macOS has."""

import re

from agent_nurse.adapters.rules.files import builtin_rules
from agent_nurse.domain.diagnosis.macos import COMMANDS

LINUX_ALONE = (
    r"\b(?:ss|free|ip|getent|journalctl|coredumpctl|lslocks|lsblk|findmnt|fuser|namei|ldd|strace|prlimit|timedatectl)\b"
    r"|/proc/|/dev/shm|--output=|--ppid|wchan:|top -H|dmesg"
)


def spans():
    """The code spans of advice, but for those in advice about units."""
    for rule in builtin_rules():
        texts = [rule.remediation, *(text for key, text in rule.hints.items() if key != "systemd")]
        texts += [one.hint for one in rule.patterns if one.hint_for != "systemd"]
        texts += [one.remediation for one in (*rule.facts, *filter(None, [rule.subject]))]
        for text in (text for text in texts if text and "{systemctl}" not in text):
            yield from re.findall("`[^`]+`", text)


def test_each_command_of_linux_alone_has_its_counterpart():
    assert {span for span in spans() if re.search(LINUX_ALONE, span)} == COMMANDS.keys()


def test_a_counterpart_needs_no_other_placeholder():
    for linux, macos in COMMANDS.items():
        assert set(re.findall(r"\{\w+\}", macos)) == set(re.findall(r"\{\w+\}", linux))
