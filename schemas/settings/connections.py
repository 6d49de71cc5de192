"""How a process reaches Kafka, paces its work and shows its health."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from schemas.settings.base import Section


class Kafka(Section):
    """Client settings under librdkafka's names. `sasl.username` and `sasl_username` are the same key."""

    client_id: str = "feedloom"
    """The name that brokers know this client by, in their logs and quotas."""
    security_protocol: Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"] = "plaintext"
    """Whether connections use TLS, SASL, both or neither."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """How the password is proved."""
    sasl_username: str | None = None
    """The SASL user."""
    sasl_password: SecretStr | None = None
    """The SASL password."""
    ssl_ca_location: Path | None = None
    """A PEM file of the authorities to trust, in place of the system's. Brokers are always verified."""
    ssl_certificate_location: Path | None = None
    """This client's PEM certificate, where brokers ask for one."""
    ssl_key_location: Path | None = None
    """The PEM key of that certificate."""
    ssl_key_password: SecretStr | None = None
    """The password of that key."""
    session_timeout_ms: int = Field(8000, ge=1000, le=300_000)
    """How long a silent worker keeps its partitions."""
    heartbeat_interval_ms: int = Field(250, ge=10)
    """How often a worker reports to its group, and so how soon it learns of a rebalance."""
    compression_type: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "none"
    """The codec of produced records. Every codec is read."""
    check_crcs: bool = False
    """Verify the checksum of fetched records, at some cost in CPU."""
    message_max_bytes: int = Field(8 << 20, ge=1024)
    """The largest record of the topics that feedloom creates. 10,000 candidates may take 800 bytes each."""
    partitions: int = Field(6, ge=1)
    """Partitions of the topics that feedloom creates: the most workers that can share the load."""
    replication_factor: int | None = Field(None, ge=1)
    """Replicas of the topics that feedloom creates. Unset: one on each broker, up to three."""

    @model_validator(mode="before")
    @classmethod
    def _join_dotted_names(cls, given: Any) -> Any:
        return _flattened(given) if isinstance(given, dict) else given

    @field_validator("security_protocol", mode="before")
    @classmethod
    def _in_any_case(cls, protocol: Any) -> Any:
        return protocol.lower() if isinstance(protocol, str) else protocol

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        credentials = [self.sasl_username, self.sasl_password]
        if "sasl" in self.security_protocol and None in credentials:
            raise ValueError(f"{self.security_protocol} needs sasl.username and sasl.password")
        if "sasl" not in self.security_protocol and any(credentials):
            raise ValueError("sasl.username and sasl.password need a security.protocol such as sasl_ssl")
        if "ssl" not in self.security_protocol and (self.ssl_ca_location or self.ssl_certificate_location):
            raise ValueError("certificates need a security.protocol of ssl or sasl_ssl")
        if self.ssl_key_location and not self.ssl_certificate_location:
            raise ValueError("ssl.key.location needs ssl.certificate.location")
        if 3 * self.heartbeat_interval_ms > self.session_timeout_ms:
            raise ValueError("heartbeat.interval.ms must be at most a third of session.timeout.ms")
        return self


class Worker(Section):
    batch_records: int = Field(256, ge=1)
    """The most records in one batch. A worker takes what is waiting, and never waits for more."""
    commit_seconds: float = Field(1.0, gt=0)
    """How often offsets are committed."""


class Monitoring(Section):
    host: str = "127.0.0.1"
    """The address of `/metrics`, `/livez` and `/readyz`."""
    port: int | None = Field(None, ge=0, le=65535)
    """Their port. Unset: the first free one from 9464. With 0 the system picks one. The log names it."""
    stall_seconds: float = Field(60.0, gt=0)
    """How long a worker may make no progress, while waiting for no server, before `/livez` fails."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe lines that are logged."""


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for part, value in table.items():
        name = prefix + part.replace(".", "_")
        if isinstance(value, dict):
            flat |= _flattened(value, f"{name}_")
        else:
            flat["sasl_mechanism" if name == "sasl_mechanisms" else name] = value
    return flat
