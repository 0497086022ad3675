from sandgate_app.cli.tmux import placement


def test_the_panel_goes_below_an_agent_that_it_would_leave_too_narrow():
    assert placement(80, 24) == ["-v", "-l", "10"]
    assert placement(120, 40) == ["-h", "-l", "44"]
