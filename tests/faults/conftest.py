from contextlib import ExitStack

import pytest

from tests.support.broker import Broker
from tests.support.workers import WorkerProcess


@pytest.fixture
def broker(servers, namespace):
    return Broker(servers.brokers, namespace)


@pytest.fixture
def start_worker(servers, namespace, tmp_path):
    with ExitStack() as workers:

        def start(settings=None, redis=None):
            worker = WorkerProcess(tmp_path, servers.brokers, redis or servers.redis, namespace, settings)
            return workers.enter_context(worker)

        yield start
