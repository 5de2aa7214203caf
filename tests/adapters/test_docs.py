"""What the docs show is what the product does."""

import re
import subprocess
import sys

import pytest

from agent_nurse import Nurse, domain
from agent_nurse.adapters.config.file import Config, load_config
from support.box import ROOT


def output(*words):
    return subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True, check=True).stdout


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)[1]


def test_the_readme_shows_real_output():
    assert set(block("README.md", "console").splitlines()) <= set(output("-m", "agent_nurse", "demo").splitlines())


def test_the_readmes_python_runs(mocker, capsys):
    mocker.patch.object(Nurse, "local", return_value=Nurse.replay(ROOT / "examples/incident.json.gz"))
    exec(block("README.md", "python"), {})
    assert "api Port 3000" in capsys.readouterr().out


def test_the_table_of_causes_is_current():
    assert output("scripts/causes_table.py") == (ROOT / "docs/causes.md").read_text()


def test_the_sample_config_holds_the_defaults_and_the_sample_rule_works(state):
    (state / "rules").mkdir(parents=True)
    (state / "config.toml").write_text(block("docs/reference.md", "toml"))
    (state / "rules/licence.toml").write_text(block("docs/rules.md", "toml"))
    assert load_config(state) == Config()
    assert Nurse.local().triage_log("licence LIC-9 expired").headline == "licence_expired"


@pytest.mark.parametrize(
    ("example", "words"),
    [
        ("function_calling", "held by pm2:site"),
        ("second_opinion", "peer_review"),
        ("domain_alone", "restart: mine:worker is in a crash loop"),
    ],
)
def test_the_examples_run(example, words):
    assert words in output(f"examples/{example}.py")


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / file).read_text())
            assert anchor in ["", *(re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in headings)]


def test_the_domains_page_names_all_that_it_exports():
    page = (ROOT / "docs/domain.md").read_text()
    assert [name for name in domain.__all__ if not re.search(rf"`{name}\b", page)] == []
