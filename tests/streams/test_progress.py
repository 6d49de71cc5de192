import io
import sys

import pytest

from streams import progress
from tests.support.broker import until


def test_quick_work_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    assert list(progress.track("abc", "Spelling")) == ["a", "b", "c"]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("terminal", [False, True])
def test_long_work_shows_its_count_on_standard_error_only(capsys, monkeypatch, terminal):
    class Stderr(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", shown := Stderr())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    for name in ("QUIET_SECONDS", "LOG_SECONDS", "REDRAW_SECONDS"):
        monkeypatch.setattr(progress, name, 0.01)
    with progress.progress("Reading [bold]", total=5000, unit="lines") as counter:
        counter.advance(1200)
        until(lambda: "Reading [bold]: 1,200 of 5,000 lines" in shown.getvalue(), 10)
        print("data")
    assert capsys.readouterr().out == "data\n"
    assert ("\x1b" in shown.getvalue()) is terminal
