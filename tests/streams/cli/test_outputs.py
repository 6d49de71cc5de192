import gzip
import json
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.broker import until

FEEDLOOM = [sys.executable, "-m", "streams"]
LIST = '{"request_id": "r", "user_id": "u", "candidates": [{"item_id": "a", "score": 1}]}\n'


@pytest.mark.parametrize(
    "command",
    [["report", "-", "--out"], ["replay", "-", "--rewards"], ["simulate", "--days", "3000", "--out"]],
    ids=lambda command: command[0],
)
def test_a_terminated_command_keeps_the_earlier_file_and_leaves_no_draft(command, tmp_path):
    out = tmp_path / "out"
    out.write_text("earlier")
    with subprocess.Popen([*FEEDLOOM, *command, out], stdin=subprocess.PIPE) as process:
        until(lambda: len(list(tmp_path.iterdir())) > 1, 300)
        process.terminate()
        assert process.wait(300) == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_replay_compresses_rewards_by_name_and_never_writes_them_over_its_input(tmp_path):
    recording, rewards = tmp_path / "in.jsonl", tmp_path / "rewards.jsonl.gz"
    recording.write_text(LIST)
    refused = subprocess.run([*FEEDLOOM, "replay", recording, "--rewards", recording], capture_output=True)
    assert b"would replace the input" in refused.stderr
    subprocess.run([*FEEDLOOM, "replay", recording, "--rewards", rewards], check=True)
    assert json.loads(gzip.decompress(rewards.read_bytes()))["lists"] == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("command", [["replay", "-"], ["config"], ["--help"]], ids=" ".join)
def test_a_full_disk_is_one_line(command):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*FEEDLOOM, *command], input=LIST, stdout=full, stderr=subprocess.PIPE, text=True
        )
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line.endswith("No space left on device")) == (1, True)


def test_standard_output_is_utf8_in_any_locale(tmp_path):
    (file := tmp_path / "settings.toml").write_text('events.domain = "夜班"', "utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([*FEEDLOOM, "config", "--config", file], env=ascii_only)
    assert tomllib.loads(printed.decode())["events"]["domain"] == "夜班"
