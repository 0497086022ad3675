"""Which keys and clicks a prompt takes. The session is a fake, so each race happens at a chosen moment."""

import time

from textual import events

from tests.support.panel import ENDLESS_DELAY, SHORT_DELAY, open_panel


async def shown(panel, session, **changes):
    session.show_prompt(**{"target": "/srv/first", **changes})
    await panel.sees("Abort")
    await panel.ready()


def pressed_at(moment, key):
    event = events.Key(key, None)
    event.time = moment
    return event


async def test_keys_pressed_for_a_prompt_never_reach_the_one_that_replaced_it(world, session):
    async with open_panel(world) as panel:
        await shown(panel, session)
        session.show_prompt(id="2", target="/srv/second")
        await panel.press("s")
        meant_for_first = time.monotonic()
        session.emit("prompt_closed", prompt="1")
        await panel.sees("/srv/second", "❯ a Abort")
        await panel.ready()
        for key in ("s", "enter", "escape"):
            panel.app.post_message(pressed_at(meant_for_first, key))
        await panel.press("s", "enter")
        await panel.loses("Abort")
    assert session.sent("answer") == [{"prompt": "2", "answer": "session", "rule": "/srv/資料"}]


async def test_a_prompt_that_changes_its_words_starts_again(world, session):
    async with open_panel(world) as panel:
        await shown(panel, session)
        await panel.press("p", "enter")
        session.show_prompt(target="/srv/first", remaining=300)
        await panel.sees("aborts in 4:5", "Enter again")
        session.show_prompt(target="/srv/first", rule="/")
        await panel.sees("❯ a Abort")
        assert "Enter again" not in panel.text


async def test_keys_for_a_prompt_that_closed_do_not_reach_the_tab_below(world, session):
    async with open_panel(world) as panel:
        await panel.press("4", "down")
        await shown(panel, session)
        panel.set_key_delay(ENDLESS_DELAY)
        session.emit("prompt_closed", prompt="1")
        await panel.loses("Abort")
        await panel.press_at_once("s", "enter")
        panel.set_key_delay(SHORT_DELAY)
        await panel.ready()
        await panel.type("ok")
        await panel.until(lambda: panel.main.try_it.runner.input.value == "ok")
    assert session.sent("run") == []


async def test_returning_focus_arms_the_key_delay(world, session):
    async with open_panel(world) as panel:
        await shown(panel, session)
        await panel.press("s")
        panel.app.post_message(events.AppBlur())
        await panel.until(lambda: not panel.app.app_focus)
        focus = events.AppFocus()
        for event in (focus, pressed_at(focus.time + SHORT_DELAY / 2, "enter")):
            panel.app.post_message(event)
        await panel.press("escape")
        await panel.loses("Abort")
    assert [sent["answer"] for sent in session.sent("answer")] == ["abort"]


async def test_a_word_typed_into_the_wrong_pane_grants_nothing(world, session):
    async with open_panel(world) as panel:
        await shown(panel, session)
        now = time.monotonic()
        for key in ("s", "u", "p", "enter", "enter"):
            panel.app.post_message(pressed_at(now, key))
        await panel.ready()
        await panel.sees("❯ a Abort")
    assert session.sent("answer") == []


async def test_the_first_click_selects_and_the_second_answers(world, session):
    async with open_panel(world) as panel:
        await shown(panel, session)
        await panel.click("Session ")
        await panel.sees("Click again")
        await panel.click("Global ")
        await panel.sees("Enter again saves to ~/.pi/agent/sandbox.json")
        assert session.sent("answer") == []
        await panel.click("Global ")
        await panel.loses("Abort")
    assert [sent["answer"] for sent in session.sent("answer")] == ["global"]


async def test_a_long_command_must_be_scrolled_to_its_end_before_a_grant(world, session):
    script = "echo harmless" + "\n" * 30 + "rm -r the-end"
    async with open_panel(world, (44, 24)) as panel:
        await shown(
            panel,
            session,
            action="command",
            target=script,
            command=script,
            rule="",
            answers=["abort", "once"],
        )
        await panel.sees("more lines", "None could cover this")
        assert "Session" not in " ".join(panel.lines[:22]).replace("Session grants", "")
        await panel.press("o", "enter")
        await panel.sees("Read to its end")
        assert session.sent("answer") == []
        await panel.press("end")
        await panel.sees("rm -r the-end")
        await panel.press("enter")
        await panel.loses("Abort")
    assert session.sent("answer") == [{"prompt": "1", "answer": "once"}]


async def test_nothing_covers_a_prompt(world, session):
    async with open_panel(world, (44, 24)) as panel:
        await shown(panel, session)
        session.emit("reloaded", changes=["A change."])
        session.set_status(untrusted={"changes": ["allowWrite /"], "digest": "d"})
        await panel.until(lambda: panel.context.link.status.untrusted)
        await panel.press("ctrl+p")
        await panel.sees("g Global", "aborts in")
        assert "A change." not in panel.text
        await panel.press("escape")
        await panel.sees("Trust this project?", "A change.")


async def test_a_prompt_interrupts_a_dialog_and_gives_it_back(world, session):
    async with open_panel(world) as panel:
        await panel.press("3", "r")
        await panel.sees("^s save")
        await panel.type("// mine")
        await shown(panel, session)
        await panel.press("escape")
        await panel.sees("// mine", "^s save")


async def test_a_palette_that_closes_late_does_not_take_the_prompt_with_it(world, session):
    async with open_panel(world) as panel:
        await panel.press("ctrl+p")
        await panel.sees("Backend actions")
        palette = panel.app.screen
        await shown(panel, session)
        palette.call_later(lambda: palette.dismiss() and None)
        await panel.until(lambda: panel.app.screen_stack == [panel.main, panel.app.presenter.screen])
        await panel.press("escape")
        await panel.loses("Abort")
    assert [sent["answer"] for sent in session.sent("answer")] == ["abort"]


async def test_keys_sent_in_one_burst_keep_their_order(world, session):
    async with open_panel(world) as panel:
        await panel.press_at_once("2", "slash", *"loq", "backspace", "g")
        await panel.until(lambda: panel.main.activity.filter.value == "log")
        assert panel.app.screen is panel.main
        await panel.press_at_once("escape", "4", "a", "down", "b")
        await panel.until(lambda: panel.main.try_it.runner.input.value == "b")


async def test_a_thousand_prompts_come_and_go(world, session):
    async with open_panel(world) as panel:
        for number in range(1000):
            session.show_prompt(id=str(number), target=f"/srv/{number}")
        await panel.sees("1 of 1000", "1,000 waiting")
        for number in range(999):
            session.emit("prompt_closed", prompt=str(number))
        await panel.sees("1 of 1 ", "/srv/999")


async def test_a_prompt_rings_the_bell_and_can_be_put_aside(world, session, monkeypatch):
    async with open_panel(world) as panel:
        rings = []
        monkeypatch.setattr(panel.app, "bell", lambda: rings.append(1))
        await shown(panel, session)
        assert rings == [1]
        await panel.press("l")
        await panel.sees("The agent waits on 1 prompt")
        await panel.press("p")
        await panel.sees("❯ a Abort")
    assert session.sent("answer") == []
