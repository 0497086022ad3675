import pytest

from sandgate_app.notification import notification


@pytest.mark.parametrize(
    ("environ", "code"),
    [
        ({}, "\x1b]9;Sandgate: pi. a,‹BEL›\x07"),
        ({"TERM": "foot"}, "\x1b]777;notify;Sandgate: pi;a,‹BEL›\x07"),
        ({"TMUX": "x"}, "\x1bPtmux;\x1b\x1b]9;Sandgate: pi. a,‹BEL›\x07\x1b\\"),
        ({"SANDGATE_NOTIFY": "Off"}, ""),
    ],
)
def test_each_terminal_gets_its_code_and_the_text_cannot_end_it(environ, code):
    assert notification("pi", "a;\x07", environ) == code
