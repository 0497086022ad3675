import pytest

from sandgate_app.panel.try_it.questions import questions


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("src/a.py", "read write"),
        ("example.com", "connect read write"),
        ("localhost:5432", "connect"),
        ("https://example.com/a", "connect"),
        ("$ cargo test", "command"),
        ("$HOME/x", "read write"),
        ("", ""),
    ],
)
def test_what_a_typed_text_asks(text, actions):
    assert " ".join(action for action, _ in questions(text)) == actions
