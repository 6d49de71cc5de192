"""Real TLS and SASL handshakes, and what a person sees when one fails."""

import pytest

from streams.config import load_settings
from streams.errors import UserError
from streams.kafka import clients
from streams.servers import KafkaServer, RedisServer, free_port
from tests.faults.traffic import START, list_value
from tests.support.broker import Broker
from tests.support.certificates import KEY_PASSWORD, issue
from tests.support.workers import WorkerProcess

PASSWORD = "kafka-secret-4711"
REDIS_PASSWORD = "redis-secret-4711"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def kafka(server_programs, files):
    modules = "org.apache.kafka.common.security"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files.keystore,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files.authority,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_ann="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            f"{modules}.scram.ScramLoginModule required;"
        ),
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=ann,password={PASSWORD}]"]
    with KafkaServer(properties, ["SSL", "SASL_SSL"], scram) as server:
        yield server


@pytest.fixture(scope="module")
def redis_url(server_programs, files):
    port = free_port()
    tls = ["--tls-port", str(port), "--tls-cert-file", files.certificate, "--tls-key-file", files.key]
    with RedisServer([*tls, "--tls-auth-clients", "no", "--requirepass", REDIS_PASSWORD]):
        yield f"rediss://:{REDIS_PASSWORD}@127.0.0.1:{port}?ssl_ca_certs={files.authority}"


@pytest.fixture
def login(files):
    return {
        "kafka.security.protocol": "SASL_SSL",
        "kafka.sasl.mechanism": "PLAIN",
        "kafka.sasl.username": "ann",
        "kafka.sasl.password": PASSWORD,
        "kafka.ssl.ca.location": files.authority,
    }


async def connect(address, options):
    settings = load_settings(None, [f"{k}={v}" for k, v in options.items() if v is not None], brokers=address)
    async with clients.admin(settings) as admin:
        return (await admin.describe_cluster())["brokers"]


def test_a_worker_serves_over_tls_with_passwords_and_logs_neither(
    kafka, redis_url, login, namespace, tmp_path
):
    settings = login | {"monitoring.log_level": "debug"}
    with WorkerProcess(tmp_path, kafka.addresses["SASL_SSL"], redis_url, namespace, settings) as worker:
        worker.ready()
        broker = Broker(kafka.brokers, namespace)
        broker.send("candidates", [list_value("r1", "u1", START, 0)])
        assert b'"r1"' in broker.read("feeds", 1)[0].value()
        worker.terminate()
    assert "secret" not in worker.output()


async def test_scram_logs_in(kafka, login):
    assert await connect(kafka.addresses["SASL_SSL"], login | {"kafka.sasl.mechanism": "SCRAM-SHA-512"})


async def test_a_client_certificate_is_presented_and_needed(kafka, files):
    tls = {"kafka.security.protocol": "ssl", "kafka.ssl.ca.location": files.authority}
    identity = {
        "kafka.ssl.certificate.location": files.certificate,
        "kafka.ssl.key.location": files.locked_key,
    }
    assert await connect(kafka.addresses["SSL"], tls | identity | {"kafka.ssl.key.password": KEY_PASSWORD})
    with pytest.raises(UserError, match="cannot load the certificate or key"):
        await connect(kafka.addresses["SSL"], tls | identity)
    with pytest.raises(UserError, match="hung up"):
        await connect(kafka.addresses["SSL"], tls)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"kafka.sasl.password": "wrong-secret"}, "refused the PLAIN login of 'ann'"),
        ({"kafka.sasl.mechanism": "SCRAM-SHA-256"}, "refused the SCRAM-SHA-256 login"),
        ({"kafka.ssl.ca.location": None}, "certificate is not trusted"),
        ({"kafka.ssl.ca.location": "/no/such.pem"}, "cannot load the certificate"),
        ({"kafka.security.protocol": "sasl_plaintext", "kafka.ssl.ca.location": None}, "security.protocol"),
        ({"kafka.security.protocol": "ssl"}, "need a security.protocol"),
    ],
)
async def test_a_mistake_is_named_without_the_password(kafka, login, mistake, cause):
    with pytest.raises(UserError, match=cause) as raised:
        await connect(kafka.addresses["SASL_SSL"], login | mistake)
    assert "secret" not in str(raised.value)


async def test_a_certificate_for_another_host_is_refused(kafka, login):
    with pytest.raises(UserError, match="Hostname mismatch"):
        await connect(kafka.addresses["SASL_SSL"].replace("127.0.0.1", "localhost"), login)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [("broker", "Connection refused"), ("password", "refused the password"), ("authority", "not trusted")],
)
def test_a_worker_that_cannot_connect_ends_with_one_line(
    kafka, redis_url, namespace, tmp_path, mistake, cause
):
    brokers = f"127.0.0.1:{free_port()}" if mistake == "broker" else kafka.brokers
    url = {"password": redis_url.replace("4711", "0"), "authority": redis_url.partition("?")[0]}
    with WorkerProcess(tmp_path, brokers, url.get(mistake, redis_url), namespace) as worker:
        assert worker.process.wait(60) == 1
    (line,) = [line for line in worker.output().splitlines() if '"level": "info"' not in line]
    assert cause in line
    assert "secret" not in line
