import subprocess
import sys

from tests.support.broker import until


def test_a_terminated_command_leaves_no_draft(tmp_path):
    command = [sys.executable, "-m", "streams", "report", "-", "--out", tmp_path / "page.html"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        until(lambda: len(list(tmp_path.iterdir())) == 2, 300)
        process.terminate()
        assert process.wait(300) == 143
    assert not list(tmp_path.iterdir())
