import pytest

from sandbox_core.faults import MAX_REPEATS, logged


def test_a_fault_is_logged_with_its_traceback_and_the_work_goes_on(caplog):
    with logged("dividing"):
        raise ZeroDivisionError("on purpose")
    assert "Unexpected error while dividing." in caplog.text
    assert "ZeroDivisionError: on purpose" in caplog.text


def test_an_error_of_another_type_is_raised(caplog):
    with pytest.raises(KeyError), logged("closing", OSError):
        raise KeyError
    assert not caplog.records


def test_a_fault_that_repeats_cannot_fill_the_log_or_hide_another(caplog):
    for doing in ["repeating"] * 1000 + ["doing something else"]:
        with logged(doing):
            raise OSError
    assert len(caplog.records) == MAX_REPEATS + 1
    assert "will not be logged again" in caplog.messages[-2]
    assert "something else" in caplog.messages[-1]
