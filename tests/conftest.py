import json
import os
import uuid
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.data import data_dir
from streams.servers import ServersUnavailable, local_servers, programs

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,  # A first example may wait for numba.
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def server_programs():
    """For tests that start servers of their own: skips where they cannot be fetched, but fails in CI."""
    try:
        programs.redis_server()
        programs.java()
        programs.kafka_jars()
    except ServersUnavailable as reason:
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(str(reason))


@pytest.fixture(scope="session")
def servers(request):
    """`.brokers` and `.redis`, shared by all tests. FEEDLOOM_TEST_SERVERS takes `feedloom local`'s line."""
    if running := os.environ.get("FEEDLOOM_TEST_SERVERS"):
        yield SimpleNamespace(**json.loads(running))
        return
    request.getfixturevalue("server_programs")
    with local_servers() as started:
        yield SimpleNamespace(brokers=started.brokers, redis=started.redis)


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets."""
    if not data_dir().is_dir():
        pytest.skip(f"no public data sets in {data_dir()} (set FEEDLOOM_DATA)")
    return data_dir()
