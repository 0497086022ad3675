from sandgate_app.panel.kit.paths import completions


def test_completion_looks_at_the_disk(world):
    for name in ("src/a.py", "setup.py", "s\x1bneaky"):
        world.write(name)
    assert completions("s", world.locations) == ["setup.py", "src/"]
    assert completions("~/wo", world.locations) == ["~/work/"]
    assert completions("nowhere/\0", world.locations) == []
