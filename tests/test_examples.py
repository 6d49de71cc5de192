"""The examples and the operators' commands, as users run them, around one real worker."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.broker import Broker, until
from tests.support.workers import WorkerProcess

EXAMPLES = Path(__file__).parents[1] / "examples"


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


def test_produce_consume_request_inspect_forget_and_resend(servers, namespace, tmp_path):
    broker = Broker(servers.brokers, namespace)
    broker.create("replies")
    where = servers.brokers, namespace

    def feedloom(*arguments):
        options = "--brokers", servers.brokers, "--redis", servers.redis, f"--set=namespace={namespace}"
        return python("-m", "streams", *arguments, *options)

    with WorkerProcess(
        tmp_path, servers.brokers, servers.redis, namespace, {"topics.replies": broker.name("replies")}
    ) as worker:
        worker.ready()
        python(EXAMPLES / "produce.py", *where)
        with subprocess.Popen(
            [sys.executable, EXAMPLES / "consume.py", *where], stdout=subprocess.PIPE
        ) as consumer:
            printed = consumer.stdout.readline().split()
            consumer.terminate()
        assert (printed[0], len(printed)) == (b"r1", 4)
        assert python(EXAMPLES / "request.py", *where, "30000") == "feedloom b a\n"

        until(lambda: json.loads(feedloom("user", "show", "u1", "--item", "van-driver"))["clicks"])
        assert feedloom("user", "forget", "u1") == "Forgotten.\n"
        assert json.loads(feedloom("user", "show", "u1"))["seen"] == 0

        broker.send("candidates", [b'{"request_id":"mended","candidates":[],"k":"ten"}'])
        broker.read("dead-letters", 1)
        letters = tmp_path / "letters.jsonl"
        letters.write_text(feedloom("record", "--topic", "dead-letters").replace("ten", "10") * 2)
        feedloom("resend", str(letters))
        assert sorted(json.loads(feed.value())["request_id"] for feed in broker.read("feeds", 2)) == [
            "mended",
            "r1",
        ]
        assert len(broker.read("candidates")) == 4
    assert python(EXAMPLES / "request.py", *where, "100") == "fallback b a\n"
