from types import SimpleNamespace

import pytest

from agent_nurse.adapters.systemd import secrets, syntax, units
from agent_nurse.domain.redaction.settings_files import file_variables
from agent_nurse.ports.host import HostError, Tail


class Files:
    """A host that has these files and nothing else."""

    def __init__(self, files):
        self._files = files

    def caller(self):
        return SimpleNamespace(home="/h")

    def tail(self, path, *, limit, scrub):
        if path not in self._files:
            raise HostError("missing", path)
        assert "hunter" not in scrub(self._files[path])
        return Tail(text=self._files[path][-limit:], modified=0, complete=len(self._files[path]) <= limit)

    def listdir(self, path):
        return [name.removeprefix(f"{path}/").split("/")[0] for name in self._files if name.startswith(f"{path}/")]


def mask(files, **properties):
    return secrets.log_mask(Files(files), {"Id": "app@one.service", "FragmentPath": "/unit", **properties}, [])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A=plain value  \n", "plain value"),
        (r'A="dq \" \n \$ x"tail', r'dq " \n $ xtail'),
        ("A='sq \\ x\nsecond'\n", "sq \\ x\nsecond"),
        ("A=a\\\nb\\ c\n", "ab c"),
        ('A="one\\\ntwo"', "onetwo"),
        (' A = spaced "q" x', 'spaced "q" x'),
        ('A="a" "b" c', "abc"),
        ("A=x # y", "x # y"),
        ("# it's\r\n; B=\"\r\nA=crlf\r\nB=2\r\n", "crlf"),
        ("export A=rejected", "rejected"),
        ('A="never closed\nB=2', "never closed\nB=2"),
    ],
)
def test_an_environment_file_is_read_as_systemd_reads_it(text, value):
    assert dict(file_variables(text))["A"] == value


def test_shown_variables_lose_their_escapes():
    shown = r'"Q=it\'s \"x\" \$y \\ !" "NL=a\nb" U=é OLD=it' + r"'s\n [unprintable]"
    assert syntax.shown_assignments(shown) == ['Q=it\'s "x" $y \\ !', "NL=a\nb", "U=é", r"OLD=it's\n", "[unprintable]"]
    assert syntax.manager_variables([r"M=$'a\'b\n\303\251\\'", "N=x", ""]) == [("M", "a'b\né\\"), ("N", "x")]


def test_every_file_that_a_pattern_matches_is_read_to_its_start():
    files = {"/env/a/x.env": "FIRST_PW=hunter\n" + "# padding\n" * 20_000, "/env/b/x.env": "FIRST_PW=hunted"}
    masked = mask(files, EnvironmentFiles="/env/*/x.e?v (ignore_errors=no)")
    assert masked("hunter hunted") == "[env:FIRST_PW] [env:FIRST_PW]"


def test_unprintable_values_come_from_the_unit_files():
    files = {"/unit": 'Environment=A=1 \\\n  "PW=hunter\\x20%i"', "/drop": "Environment=KEY='hunter two%mtail'"}
    masked = mask(files, Environment="A=1 [unprintable] [unprintable]", DropInPaths="/drop")
    assert masked("hunter one, hunter two") == "[env:PW], [env:KEY]"


@pytest.mark.parametrize("setting", [{"Environment": "[unprintable]"}, {"EnvironmentFiles": "/x (ignore_errors=no)"}])
def test_what_no_file_supplies_comes_from_the_process(setting):
    pid = "7"
    masked = mask({f"/proc/{pid}/environ": "A=1\0PW=hunter two\0"}, MainPID=pid, **setting)
    assert masked("hunter two") == "[env:PW]"


@pytest.mark.parametrize(
    ("files", "setting"),
    [
        ({}, {"Environment": "[unprintable]"}),
        ({"/unit": 'Environment="PW=a b"'}, {"Environment": "[unprintable] [unprintable]"}),
        ({"/unit": 'Environment="PW=a b"'}, {"Environment": "[unprintable]", "NeedDaemonReload": "yes"}),
        ({"/big": "#" * (9 << 20)}, {"EnvironmentFiles": "/big (ignore_errors=no)"}),
    ],
    ids=range(4),
)
def test_there_is_no_mask_when_values_cannot_be_had(files, setting):
    with pytest.raises(secrets.UnknownValuesError):
        mask(files, **setting)


def test_an_argument_with_spaces_is_masked_whole():
    shown = "{ path=/app ; argv[]=/app --password hunter and friends ; ignore_errors=no ; pid=0 }"
    masked = mask({"/unit": 'ExecStart=/app --password "hunter and friends"'}, ExecStart=shown)
    assert masked("got hunter and friends") == "got [redacted]"


def test_a_command_of_several_lines_is_not_recorded():
    shown = "ExecStartPre={ path=/app ; argv[]=/app a\nhunter ; ignore_errors=no ; pid=0 }\nEnvironment=A=b\nId=x\n"
    scrubbed = units.scrub(shown)
    assert scrubbed == "ExecStartPre={ path=/app }\nId=x\n" == units.scrub(scrubbed)
