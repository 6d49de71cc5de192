"""Apache Kafka as one KRaft node, tuned to start and to form groups quickly."""

import base64
import os
from collections.abc import Mapping, Sequence

from streams.progress import progress
from streams.servers import programs
from streams.servers.processes import HOST, Command, Server, free_port, run

_PROPERTIES: dict[str, object] = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "log.dirs": "data",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    # Recordings keep their old timestamps, which retention by time would delete at once.
    "log.retention.ms": -1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    # After a crash the broker cannot register again until its old session has run out.
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 5000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.io.threads": 2,
    "num.network.threads": 2,
}
_LOGGING = {
    "appender.out.type": "Console",
    "appender.out.name": "out",
    "appender.out.layout.type": "PatternLayout",
    "appender.out.layout.pattern": "%d %p %c{1} %m%n",
    "rootLogger.level": "WARN",
    "rootLogger.appenderRef.out.ref": "out",
    "logger.started.name": "kafka.server.KafkaRaftServer",
    "logger.started.level": "INFO",
}
_JAVA_OPTIONS = (
    *("-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    *("-XX:+ExitOnOutOfMemoryError", "-Djava.io.tmpdir=.", "-Djava.net.preferIPv4Stack=true"),
    "-Dlog4j2.configurationFile=logging.properties",
)


class KafkaServer(Server):
    """A broker that always has a plaintext listener, at `brokers`.

    `properties` override the broker's. `listeners` adds one listener for each security protocol named,
    such as "SASL_SSL", and `addresses` says where. `format_arguments` go to the storage tool (`--add-scram`).
    """

    name = "Kafka"
    ready_line = "Kafka Server started"

    def __init__(
        self,
        properties: Mapping[str, object] | None = None,
        listeners: Sequence[str] = (),
        format_arguments: Sequence[str] = (),
        port: int | None = None,
    ) -> None:
        super().__init__(port)
        self.brokers = f"{HOST}:{self.port}"
        self.addresses = {"PLAINTEXT": self.brokers} | {name: f"{HOST}:{free_port()}" for name in listeners}
        controller = f"{HOST}:{free_port()}"
        advertised = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = ",".join(f"{name}:{name}" for name in self.addresses)
        self.properties = {
            **_PROPERTIES,
            "listeners": f"{advertised},CONTROLLER://{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"1@{controller}",
            **(properties or {}),
        }
        self._format_arguments = format_arguments

    def prepare(self) -> Command:
        self._write("server.properties", self.properties)
        self._write("logging.properties", _LOGGING)
        java = (programs.java(), *_JAVA_OPTIONS, "-cp", programs.kafka_jars() / "*")
        if not (self.directory / "data").exists():
            cluster = base64.urlsafe_b64encode(os.urandom(16)).decode().rstrip("=")
            tool = ("kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", "server.properties")
            with progress("Preparing Kafka's storage"):
                run((*java, *tool, *self._format_arguments), self.log, "format Kafka's storage")
        return (*java, "kafka.Kafka", "server.properties")

    def _write(self, name: str, properties: Mapping[str, object]) -> None:
        lines = (f"{key}={value}".replace("\\", "\\\\") for key, value in properties.items())
        (self.directory / name).write_text("".join(line.replace("\n", "\\n") + "\n" for line in lines))
