"""The parsers of the process table and of `ss`, and what their scrubs leave in a recording."""

from agent_nurse.adapters.machine import proc_text, sockets
from agent_nurse.domain.health.processes import AcceptQueue, Listening


def stat(pid, name, state="S", threads=1, status=0):
    columns = f"{state} 1 {pid} {pid} 0 -1 4194304 9 0 0 0 30 20 0 0 20 0 {threads} 0 1000 9999 3 " + "7 " * 27
    return f"{pid}/stat:{pid} ({name}) {columns}{status}"


TABLE = "\n".join(
    [
        "self/smaps:KernelPageSize:       16 kB",
        stat(9, "grep").replace("9/", "self/").replace(" 1000 ", " 6000 "),
        stat(1, "systemd"),
        stat(2, "a) Z (b"),
        stat(3, "app", "Z", status=256),
        stat(4, "java", "Z", threads=9),
        stat(5, "node /srv/s3cret"),
        stat(6, "kworker/0:1").replace(" 4194304 ", " 69238880 "),
        "2/cgroup:1:name=systemd:/",
        "2/cgroup:0::/system.slice/a.service/worker",
        "4/cgroup:0::/system.slice/private.service",
    ]
)
LISTENERS = """\
u_str LISTEN 2 5   /run/my app.sock 1425840  * 0 users:(("python",pid=43,fd=4))
tcp   LISTEN 3 5     192.0.2.7:8100  0.0.0.0:* users:(("node /srv",pid=43,fd=3),("systemd",pid=1,fd=9))
tcp   LISTEN 0 128   [::]:22  [::]:* ino:14 sk:2 cgroup:/system.slice/ssh.service v6only:1 <->
"""
QUEUES = """\
u_str LISTEN 2 5 /run/my app.sock 1425840 * 0 <-> ino:89 dev:0/47 peers: 1425844 0
tcp LISTEN     3 5 192.0.2.7:8100 0.0.0.0:* ino:1425839 sk:23 cgroup:/system.slice/a.service <->
\t bbr cwnd:10 unacked:3
tcp ESTAB      2 0 192.0.2.7:8100 198.51.100.9:43370 ino:0 sk:25 <->
\t ts sack bbr rto:204 lastsnd:500 lastrcv:20
tcp CLOSE-WAIT 3 0 192.0.2.7:8100 198.51.100.9:43386 ino:0 sk:24 -->
\t ts sack bbr rto:204 lastsnd:1684 lastrcv:1684
tcp ESTAB      0 0 192.0.2.7:8100 198.51.100.9:43390 ino:1425850 sk:21 <->
\t ts sack bbr rto:204 lastsnd:90000
"""


def test_the_process_table_is_read_whatever_a_process_is_called():
    found = proc_text.parse_proc(TABLE).processes
    assert (found[2].state, found[2].age, found[2].memory_bytes) == ("S", 50, 3 * 16384)
    assert list(found) == [1, 2, 3, 4, 5]
    assert found[2].group == "/system.slice/a.service"
    assert (found[3].alive, found[3].status, found[4].alive, found[5].name) == (False, 256, True, "node")


def test_a_recorded_table_holds_only_the_processes_asked_for():
    kept, whole = proc_text.only_proc(TABLE, {2, 5}), proc_text.parse_proc(TABLE).processes
    table = proc_text.parse_proc(kept)
    assert (table.partial, table.processes[2], table.processes[5]) == (False, whole[2], whole[5])
    assert [word for word in ("java", "private", "s3cret", "systemd)") if word in kept] == []


def test_ps_as_macos_prints_it():
    (one,) = proc_text.parse_ps("  412     1 T    ??   2048 01-02:03:04 node\n").processes.values()
    assert (one.state, one.age, one.memory_bytes, one.job) == ("T", 93784, 2 << 20, False)


def test_listeners_are_recorded_without_their_addresses():
    found = sockets.parse_listening(LISTENERS)
    assert found == [
        Listening("unix 1425840", 2, path="/run/my app.sock", pids=(43,), program="python"),
        Listening("tcp 8100", 3, 8100, pids=(43, 1), address="192.0.2.7", program="systemd"),
        Listening("tcp 22", 0, 22, group="/system.slice/ssh.service", address="::"),
    ]
    bare = [one._replace(address="*", program="") for one in found]
    printed = sockets.print_listening(found)
    assert (sockets.parse_listening(printed), "192.0" in printed) == (bare, False)


def test_udp_and_lsof_give_the_same_values():
    (udp,) = sockets.parse_listening('udp UNCONN 0 0 127.0.0.53%lo:53 0.0.0.0:* users:(("resolved",pid=7,fd=3))')
    assert udp == Listening("udp 53", port=53, pids=(7,), address="127.0.0.53", tcp=False, program="resolved")
    assert sockets.parse_lsof("p7\ncnode\nf18\nn[::1]:80\nf19\nn*:81\n") == [
        Listening("tcp 80", port=80, pids=(7,), address="::1", program="node"),
        Listening("tcp 81", port=81, pids=(7,), program="node"),
    ]


def test_a_queue_holds_the_connections_that_are_not_accepted():
    expected = {
        "unix 1425840": AcceptQueue(2, ("1425844",)),
        "tcp 8100": AcceptQueue(3, ("24", "25"), 1.684, "/system.slice/a.service"),
    }
    kept = sockets.only_queues(QUEUES, expected)
    assert sockets.parse_queues(QUEUES) == sockets.parse_queues(kept) == expected
    assert "198.51" not in kept
