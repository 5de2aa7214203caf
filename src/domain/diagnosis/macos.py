"""The commands that advice names on macOS, in place of those that only Linux has.

Rules are written for Linux. Each key is a whole code span of theirs, with its placeholders.
"""

_LISTENERS = "lsof -nP -iTCP -sTCP:LISTEN"
_KERNEL_LOG = "/usr/bin/log show --last 1h --predicate 'processID == 0'"
_CRASH_REPORTS = "ls -t ~/Library/Logs/DiagnosticReports"

COMMANDS = {
    f"`{linux}`": f"`{macos}`"
    for linux, macos in {
        "ss -ltn": _LISTENERS,
        "ss -ltnp": _LISTENERS,
        "ss -ltnp 'sport = :{subject}'": "lsof -nP -iTCP:{subject} -sTCP:LISTEN",
        "ip -br addr": "ifconfig",
        "getent hosts {subject}": "dscacheutil -q host -a name {subject}",
        "free -m": "memory_pressure",
        "journalctl -k -g oom": f"{_KERNEL_LOG} | grep -i memorystatus",
        "dmesg -T | grep -i oom": f"{_KERNEL_LOG} | grep -i memorystatus",
        "dmesg": _KERNEL_LOG,
        "coredumpctl info": _CRASH_REPORTS,
        "top -H -b -n 1 -p {pid}": "sample {pid} 1",
        "ps -o pid,stat,wchan:32,comm -p {pid}": "sample {pid} 1",
        "ls -l /proc/{pid}/fd": "lsof -p {pid}",
        "for pid in $(pm2 pid {service}); do ls /proc/$pid/fd | wc -l; done": (
            "for pid in $(pm2 pid {service}); do lsof -p $pid | wc -l; done"
        ),
        "lslocks": "lsof",
        "fuser -v {subject}": "lsof {subject}",
        "namei -l {subject}": "ls -lde {subject} $(dirname {subject})",
        "ldd": "otool -L",
        "ldd --version": "sw_vers",
        "df -h /dev/shm": "df -h",
        "du -xh -d 2 $(df --output=target {subject} | tail -1) | sort -h | tail": (
            "du -xh -d 2 $(dirname {subject}) | sort -h | tail"
        ),
    }.items()
}
