"""aiokafka clients made from the settings."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError

from schemas.settings import Settings
from schemas.settings.connections import Kafka
from streams.errors import UserError
from streams.kafka.overrides import read_any_header_name

CONNECT_SECONDS = 5
CLOSE_SECONDS = 1
LEAVE_SECONDS = 2


@asynccontextmanager
async def producer(settings: Settings, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
    """An idempotent producer that partitions by key as Java's does. Await its sends before leaving."""
    codec = settings.kafka.compression_type
    defaults = {
        "enable_idempotence": True,
        "max_batch_size": 256 << 10,
        "max_request_size": settings.kafka.message_max_bytes,
        "compression_type": None if codec == "none" else codec,
    }
    made = AIOKafkaProducer(**await _checked_options(settings) | defaults | options)
    async with _running(made.start, made.stop):
        yield made


@asynccontextmanager
async def consumer(settings: Settings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer that skips aborted transactions, starts at the beginning and commits nothing itself."""
    defaults = {
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "check_crcs": settings.kafka.check_crcs,
        "fetch_max_bytes": 4 << 20,
    }
    read_any_header_name()
    made = AIOKafkaConsumer(**await _checked_options(settings) | defaults | options)
    async with _running(made.start, made.stop, LEAVE_SECONDS if "group_id" in options else CLOSE_SECONDS):
        yield made


@asynccontextmanager
async def admin(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    made = AIOKafkaAdminClient(**await _checked_options(settings))
    async with _running(made.start, made.close):
        yield made


@asynccontextmanager
async def client(settings: Settings, topics: list[str]) -> AsyncIterator[AIOKafkaClient]:
    """Bare connections, and current metadata of `topics`."""
    made = AIOKafkaClient(**await _checked_options(settings))
    async with _running(made.bootstrap, made.close):
        await made.set_topics(topics)
        yield made


@asynccontextmanager
async def _running(start: Any, stop: Any, seconds: float = CLOSE_SECONDS) -> AsyncIterator[None]:
    try:
        await start()
        yield
    except KafkaError as error:
        raise UserError(f"Kafka failed: {error}") from error
    finally:
        await briefly(stop(), seconds)


async def briefly(work: Awaitable[object], seconds: float) -> None:
    """Gives up on `work` in time. aiokafka can outlast a cancellation while its broker is down."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
    if task.done() and not task.cancelled():
        with suppress(KafkaError):
            task.result()


async def _checked_options(settings: Settings) -> dict[str, Any]:
    """Options that every client takes, once a broker has accepted them. aiokafka itself hides the cause."""
    security = _security(settings.kafka)
    try:
        hosts = collect_hosts(settings.brokers)
    except ValueError:
        raise UserError(f"brokers must be HOST:PORT[,HOST:PORT...], not {settings.brokers!r}") from None
    for host, port, _ in hosts:
        try:
            connection = await create_conn(host, port, request_timeout_ms=1000 * CONNECT_SECONDS, **security)
        except (OSError, KafkaError, OverflowError) as error:
            cause = _explain(error, settings.kafka)
        else:
            await connection.close()
            return security | {
                "bootstrap_servers": settings.brokers,
                "client_id": settings.kafka.client_id,
                "metadata_max_age_ms": 5000,
                # The answer to a join can take a whole session timeout.
                "request_timeout_ms": settings.kafka.session_timeout_ms + 10_000,
            }
    raise UserError(f"cannot connect to Kafka at {settings.brokers}: {cause}")


def _explain(error: Exception, kafka: Kafka) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see kafka.ssl.ca.location"
    if isinstance(error, TimeoutError):
        return f"no answer in {CONNECT_SECONDS} s"
    if isinstance(error, KafkaConnectionError | ConnectionResetError | ssl.SSLError):
        return f"it hung up; does it expect kafka.security.protocol={kafka.security_protocol}?"
    if isinstance(error, KafkaError):
        return f"it refused the {kafka.sasl_mechanism} login of {kafka.sasl_username!r} ({error.message})"
    return getattr(error, "strerror", None) or str(error)


def _security(kafka: Kafka) -> dict[str, Any]:
    return {
        "security_protocol": kafka.security_protocol.upper(),
        "ssl_context": _tls_context(kafka) if "ssl" in kafka.security_protocol else None,
        "sasl_mechanism": kafka.sasl_mechanism,
        "sasl_plain_username": kafka.sasl_username,
        "sasl_plain_password": kafka.sasl_password and kafka.sasl_password.get_secret_value(),
    }


def _tls_context(kafka: Kafka) -> ssl.SSLContext:
    loading = kafka.ssl_ca_location
    try:
        context = ssl.create_default_context(cafile=loading)
        if loading := kafka.ssl_certificate_location:
            # With no password at all, OpenSSL would prompt on the terminal.
            password = kafka.ssl_key_password.get_secret_value() if kafka.ssl_key_password else ""
            context.load_cert_chain(loading, kafka.ssl_key_location, password)
    except OSError as error:
        raise UserError(f"cannot load the certificate or key of {loading}: {error.strerror}") from None
    return context
