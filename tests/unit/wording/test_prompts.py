"""The panel, the terminal and pi warn of the same things in the same words."""

import io
from types import SimpleNamespace

import pytest

from sandbox_core.agents.pi import prompt_dialog
from sandbox_core.protocol.replies import Prompt
from sandbox_core.wording import prompts
from sandgate_app.cli.output import Output
from sandgate_app.cli.terminal.prompt_text import describe

OUTSIDE = "It runs outside the sandbox, with all your files, keys and network."
RERUN = "It already ran. A grant reruns it, so its side effects repeat."


def command(**fields):
    return Prompt(id="1", action="command", target="make", rule="make", **fields)


def on_a_terminal(prompt):
    text = io.StringIO()
    describe(Output(text), prompt, 1, "/home/u")
    return " ".join(text.getvalue().split())


def pis_screen(prompt):
    context = SimpleNamespace(locations=SimpleNamespace(home="/home/you"))
    return prompt_dialog.converse(context, prompt, [], keyboard=True)


def in_pi(prompt):
    screen = pis_screen(prompt)
    return " ".join([screen.title, *(line.text for line in screen.pinned)])


@pytest.mark.parametrize("shown", [on_a_terminal, in_pi])
@pytest.mark.parametrize("escalated", [False, True])
@pytest.mark.parametrize("rerun", [False, True])
def test_each_caution_is_shown_when_it_holds_and_only_then(shown, escalated, rerun):
    text = shown(command(escalated=escalated, rerun=rerun))
    assert (OUTSIDE in text, "OUTSIDE the sandbox?" in text, RERUN in text) == (escalated, escalated, rerun)


@pytest.mark.parametrize("shown", [on_a_terminal, in_pi])
def test_a_toolchains_prompt_names_it_and_lists_all_that_it_opens(shown):
    opens = [{"action": "write", "rule": "~/.npm"}, {"action": "connect", "rule": "npm.example.com"}]
    prompt = Prompt(id="1", action="write", target="/x", rule="~/.npm", toolchain="npm", opens=opens)
    text = " ".join(shown(prompt).lower().split())
    assert "let npm use its cache and its registry?" in text
    assert "registry npm.example.com cache ~/.npm" in text
    assert prompts.granted(prompt, "~/.npm") == "~/.npm, npm.example.com"
    assert prompts.granted(prompt, "~/.npm/_cacache") == "~/.npm/_cacache"


def test_sandgates_account_of_a_failure_is_not_put_in_the_agents_mouth():
    assert prompts.detail_name(command()) == "The agent says"
    assert prompts.detail_name(command(rerun=True)) == "What failed"


@pytest.mark.parametrize(("action", "shown"), [("read", "│ ~/a"), ("command", "│ /home/you/a")])
def test_pi_shortens_a_path_in_the_home_folder_but_never_a_command(action, shown):
    assert pis_screen(Prompt(id="1", action=action, target="/home/you/a", rule="")).lines[0].text == shown
