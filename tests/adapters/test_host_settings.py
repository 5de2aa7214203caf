"""`[hosts]` in config.toml."""

import tomllib

import pytest

from agent_nurse import NurseError
from agent_nurse.adapters.config.host_settings import HostEntry, read_hosts, usable_hosts
from agent_nurse.domain.loading import LoadError


def read(text):
    return read_hosts(tomllib.loads(text)["hosts"])


def test_a_full_entry():
    text = '[hosts."a.example"]\nssh = "ssh://me@a:22"\nssh_options = ["-4", "-p", "22", "-oUser=x", "-o", "A b"]'
    options = ("-4", "-p", "22", "-oUser=x", "-o", "A b")
    assert read(text) == {"a.example": HostEntry(ssh="ssh://me@a:22", ssh_options=options)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[hosts.a]", "hosts.a.ssh is missing"),
        ('[hosts]\na = "me@a"', "a table for each host"),
        ('[[hosts]]\nssh = "a"', "a table for each host"),
        ('[hosts.a.example]\nssh = "a"', "needs quotes"),
        ('[hosts.all]\nssh = "a"', "other than all and local"),
        ('[hosts."a/b"]\nssh = "a"', "needs a name"),
        ('[hosts.a]\nssh = "-oProxyCommand=x"', "a destination"),
        ('[hosts.a]\nssh = "me@a -p 22"', "options in ssh_options"),
        ('[hosts.a]\nssh = "a"\nssh_options = "-p 22"', "a word each"),
        ('[hosts.a]\nssh = "a"\nssh_options = ["-p 22"]', "a word each"),
        ('[hosts.a]\nssh = "a"\nssh_options = ["-p", 22]', "must be a string"),
        ('[hosts.a]\nssh = "a"\nssh_options = ["-p"]', "a word each"),
        ('[hosts.a]\nssh = "a"\nssh_options = ["other"]', "a word each"),
        ('[hosts.a]\nssh = "a"\nssh_options = ["-N"]', "for connecting"),
        ('[hosts.a]\nssh = "a"\ncommand = "nurse serve"', "`serve` is added"),
        ('[hosts.a]\nssh = "a"\nport = 22', "not a known key"),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(LoadError, match=words):
        read(text)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ('[hosts.a]\nssh = "a"\n[hosts.b]\nshh = "b"', [HostEntry, NurseError]),
        ('[repair]\nmax = 1\n[hosts.a]\nssh = "a"', [HostEntry]),
        ("[repair]\nmax = 1", []),
        ("[hosts.a]\nssh = a", None),
        ('[host.a]\nssh = "a"', None),
    ],
)
def test_what_is_left_of_a_file_with_a_mistake(tmp_path, text, kinds):
    (tmp_path / "config.toml").write_text(text)
    hosts = usable_hosts(tmp_path / "config.toml", NurseError("It is wrong.", "Correct it."))
    assert (hosts if hosts is None else list(map(type, hosts.values()))) == kinds
