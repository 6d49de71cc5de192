"""Real `feedloom worker` processes, watched as an operator would: by log, probes and metrics."""

import json
import sys
import time
import urllib.error
import urllib.request
import uuid

from prometheus_client.parser import text_string_to_metric_families

from streams.servers.processes import Child
from tests.support.broker import until

COMPILE_SECONDS = 300
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class WorkerProcess:
    def __init__(self, directory, brokers, redis, namespace, settings=None):
        settings = {"namespace": namespace, "monitoring.port": 0} | (settings or {})
        options = [
            part
            for key, value in settings.items()
            if value is not None
            for part in ("--set", f"{key}={value}")
        ]
        command = [
            sys.executable,
            "-m",
            "streams",
            "worker",
            "--brokers",
            brokers,
            "--redis",
            redis,
            *options,
        ]
        self._child = Child(command, directory / f"worker-{uuid.uuid4().hex[:8]}.log")
        self.process = self._child.process

    def output(self):
        return self._child.output()

    def logged(self, text):
        """The log's entries whose message holds `text`."""
        entries = [json.loads(line) for line in self.output().split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in entries if text in entry["message"]]

    def get(self, path):
        (entry,) = self._while_running(lambda: self.logged("serving metrics"))
        try:
            with _DIRECT.open(f"http://127.0.0.1:{entry['port']}{path}", timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def ready(self):
        self._while_running(lambda: self.get("/readyz")[0] == 200)
        return self

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels."""
        samples = [
            s for family in text_string_to_metric_families(self.get("/metrics")[1]) for s in family.samples
        ]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def terminate(self):
        """How many seconds a clean exit took."""
        started = time.monotonic()
        self.process.terminate()
        assert self.process.wait(60) == 0, self.output()
        return time.monotonic() - started

    def kill(self):
        if not self.process.stdin.closed:
            self._child.kill()

    def _while_running(self, condition):
        def check():
            assert self.process.poll() is None, self.output()
            return condition()

        return until(check, COMPILE_SECONDS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
