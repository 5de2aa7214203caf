"""`[hosts]` in config.toml."""

import pytest

from agent_nurse import NurseError
from agent_nurse.adapters.config.file import HostEntry, load_config, read_config


@pytest.fixture
def read(tmp_path):
    def hosts(text, reader=load_config):
        (tmp_path / "config.toml").write_text(text)
        return reader(tmp_path).other_hosts()

    return hosts


def test_a_full_entry(read):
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
def test_a_mistake_is_named(read, text, words):
    with pytest.raises(NurseError, match=words):
        read(text)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ('[hosts.a]\nssh = "a"\n[hosts.b]\nshh = "b"', [HostEntry, NurseError]),
        ('[repair]\nmax = 1\n[hosts.a]\nssh = "a"', [HostEntry]),
        ("[repair]\nmax = 1", []),
        ('colour = "red"', []),
    ],
)
def test_what_is_left_of_a_file_with_a_mistake(read, text, kinds):
    assert list(map(type, read(text, read_config).values())) == kinds


@pytest.mark.parametrize("text", ["[hosts.a]\nssh = a", '[host.a]\nssh = "a"', '[servers.a]\nssh = "a"', 'ssh = "a"'])
def test_a_mistake_that_may_hide_the_hosts_is_an_error(read, text):
    with pytest.raises(NurseError, match="cannot be used"):
        read(text, read_config)
