"""Advice is split into words and commands, and rendered for each reader."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_nurse.domain.advice import SHELL, Advice, CodeSpan, ControllerReader, NurseCommand
from agent_nurse.presentation.chat import CHAT, HERMES

CONTROLLER = ControllerReader("web1", ["pm2"])


def test_a_command_of_nurses_is_its_verb_and_its_arguments():
    assert Advice.of("See `df -h`, then `nurse repair 'my app' stop`.").pieces == (
        "See ",
        CodeSpan("df -h"),
        ", then ",
        NurseCommand("repair", "'my app' stop"),
        ".",
    )


@pytest.mark.parametrize(
    ("reader", "meant"),
    [
        (SHELL, "`nurse logs api`, `nurse mute api 2h`, `nurse`, `nursery`"),
        (HERMES, "`hermes nurse logs api`, `hermes nurse mute api 2h`, `hermes nurse`, `nursery`"),
        (CHAT, "`/nurse logs api`, `hermes nurse mute api 2h`, `hermes nurse`, `nursery`"),
        (CONTROLLER, "`nurse logs web1/api`, `nurse mute web1/api 2h`, `nurse`, `nursery`"),
    ],
)
def test_each_reader_gets_the_commands_that_work_for_them(reader, meant):
    assert reader("`nurse logs api`, `nurse mute api 2h`, `nurse`, `nursery`") == meant


@pytest.mark.parametrize("said", ["`x' is missing. Run `nurse repair api restart`.", "Run `nurse repair api rest"])
def test_an_odd_backtick_hides_no_command(said):
    assert CONTROLLER(said) == said.replace("api", "web1/api")


@given(st.lists(st.sampled_from(["`", " ", "nursed", "a nurse", "logs", "'", "."])).map("".join))
def test_text_with_no_command_of_nurses_comes_out_as_it_went_in(text):
    assert Advice.of(text).text_for(HERMES) == text
