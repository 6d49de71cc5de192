import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from streams.servers import KafkaServer, RedisServer, ServersUnavailable, programs
from streams.servers.processes import run
from tests.support.broker import Broker, until


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "user_cache_path", lambda name: tmp_path / name)


def test_redis_keeps_its_port_and_data_through_a_crash(server_programs):
    with RedisServer(["--appendfsync", "always"]) as server, redis.from_url(server.url) as client:
        client.set("user", "state")
        assert client.config_get("maxmemory-policy", "bind") == {
            "maxmemory-policy": "noeviction",
            "bind": "127.0.0.1",
        }
        server.kill()
        assert not answers(server.port)
        server.start()
        assert client.get("user") == b"state"
    assert not answers(server.port)
    assert not server.directory.exists()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: RedisServer(["--no-such-option", "1"]), "no-such-option"),
        (lambda: KafkaServer({"num.io.threads": "many"}), "num.io.threads"),
    ],
    ids=["redis", "kafka"],
)
def test_a_server_that_cannot_start_says_why(server_programs, make, reason):
    server = make()
    with pytest.raises(ServersUnavailable, match=reason), server:
        pass
    assert not server.directory.exists()


def test_a_server_and_its_data_go_when_their_parent_is_killed(server_programs):
    script = (
        "from streams.servers import RedisServer\n"
        "with RedisServer() as server: print(server.port, server.directory, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as parent:
        port, directory = parent.stdout.readline().split()
        assert answers(port)
        parent.kill()
    until(lambda: not answers(port) and not os.path.exists(directory))  # noqa: PTH110


def test_local_prints_addresses_that_answer_and_cleans_up_when_stopped(server_programs, tmp_path):
    command = [sys.executable, "-m", "streams", "local"]
    with subprocess.Popen(command, stdout=-1, env=os.environ | {"TMPDIR": str(tmp_path)}) as local:
        try:
            addresses = json.loads(local.stdout.readline())
            assert redis.from_url(addresses["redis"]).config_get("appendonly") == {"appendonly": "yes"}
            Broker(addresses["brokers"], "local").create("topic")
        finally:
            local.send_signal(signal.SIGTERM)
    assert local.returncode == 0
    assert not any(answers(address.rpartition(":")[2]) for address in addresses.values())
    assert not list(tmp_path.iterdir())


def test_concurrent_starts_download_once(empty_cache):
    downloads, together = [], threading.Barrier(4)

    def download(folder):
        downloads.append(folder)
        threading.Event().wait(0.2)
        (folder / "program").write_text("whole")

    def start(_):
        together.wait()
        return (programs.fetch_once("tool", download) / "program").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == ["whole"] * 4
    assert len(downloads) == 1


def test_an_interrupted_download_starts_afresh(empty_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        programs.fetch_once("tool", interrupted)
    folder = programs.fetch_once("tool", lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists()
    assert not (folder / "half").exists()


def test_a_cache_that_cannot_be_written_is_named(empty_cache, tmp_path):
    (tmp_path / "feedloom").write_text("a file where the folder should be")
    with pytest.raises(ServersUnavailable, match="XDG_CACHE_HOME"):
        programs.fetch_once("tool", lambda folder: None)


def test_a_failed_download_gives_the_tools_own_reason(tmp_path):
    command = ["/bin/sh", "-c", "echo starting; echo '[ERROR] no route'; echo goodbye; exit 1"]
    with pytest.raises(ServersUnavailable, match=r"^could not download it: \[ERROR\] no route$"):
        run(command, tmp_path / "log", "download it")


@pytest.mark.parametrize(("version", "usable"), [("1.8.0_402", False), ("11.0.2", False), ("21", True)])
def test_an_installed_java_is_used_only_if_new_enough(tmp_path, monkeypatch, version, usable):
    installed = tmp_path / "java"
    installed.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    installed.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(programs, "fetch_once", lambda name, download: tmp_path / "fetched")
    assert (programs.java() == installed) is usable
