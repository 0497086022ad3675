from sandgate_app.panel.state.key_delay import KeyDelay


def test_the_key_delay_lasts_until_typing_has_paused():
    key_delay = KeyDelay(0.7)
    key_delay.arm(10)
    assert [key_delay.admits(moment) for moment in (9, 10.5, 11.1, 11.7, 12.5)] == [False] * 4 + [True]
