"""The view of what commands changed, and the banner after a command that destroyed much."""

from tests.support.panel import open_agent, open_panel, start


async def test_a_commands_files_are_shown_with_diffs_and_one_is_undone(world):
    notes, other = world.write("notes.txt", "one\ntwo\n"), world.write("other[b].txt", "other\n")
    async with open_panel(world, size=(44, 24)) as panel, open_agent(world.locations) as agent:
        await panel.press("h")
        await panel.sees("No command has changed")
        await start(agent, "sed -i s/two/2/ notes.txt; rm other*")
        await panel.sees("~1 -1", "exit 0")
        await panel.press("enter")
        await panel.sees("~ notes.txt", "- other[b].txt", "-two +2")
        await panel.press("z")
        await panel.sees("Undo change 1?", "restore notes.txt", "❯ n Leave it")
        await panel.press("y", "enter")
        await panel.sees("Undid part of change 1")
        assert (notes.read_text(), other.exists()) == ("one\ntwo\n", False)
        await panel.press("Z")
        await panel.sees("restore other[b].txt")
        await panel.press("y", "enter")
        await panel.until(other.exists)


async def test_a_banner_offers_to_undo_a_command_that_destroyed_many_files(world):
    files = [world.write(f"src/{number}.py", "work") for number in range(20)]
    async with open_panel(world) as panel, open_agent(world.locations) as agent:
        await start(agent, "mkdir own; cd own; touch $(seq 30); rm *")
        await start(agent, "rm -r src")
        await start(agent, "touch later")
        await panel.sees("20 files deleted or overwritten. rm -r src", "z undo")
        await panel.press("z")
        await panel.sees("Undo change 2?")
        await panel.press("y", "enter")
        await panel.loses("deleted or overwritten")
        assert all(file.read_text() == "work" for file in files)

        await start(agent, "rm -r src")
        await panel.sees("deleted or overwritten")
        await panel.press("i")
        await panel.loses("deleted or overwritten")
