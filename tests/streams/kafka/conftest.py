import pytest

from schemas.settings import Settings
from tests.support.broker import Broker


@pytest.fixture
def broker(servers, namespace):
    return Broker(servers.brokers, namespace)


@pytest.fixture
def settings(servers, namespace):
    return Settings(brokers=servers.brokers, namespace=namespace, worker={"commit_seconds": 0.05})
