"""Finds the programs that the servers need, or fetches them once into the user's cache."""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from streams.progress import progress
from streams.servers.processes import Command, ServersUnavailable, run

KAFKA_VERSION = "4.1.1"
OLDEST_JAVA = 17
_JARS = (
    f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}",
    "org.apache.logging.log4j:log4j-core:2.24.3",
    "org.apache.logging.log4j:log4j-slf4j-impl:2.24.3",
)
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def redis_server() -> Path:
    installed = shutil.which("redis-server")
    return Path(installed) if installed else _from_conda("redis-server", ">=7") / "bin" / "redis-server"


def java() -> Path:
    home = os.environ.get("JAVA_HOME")
    for installed in (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")):
        if installed and _java_version(installed) >= OLDEST_JAVA:
            return Path(installed)
    return _from_conda("openjdk", f">={OLDEST_JAVA},<22") / "lib" / "jvm" / "bin" / "java"


def kafka_jars() -> Path:
    return fetch_once(f"kafka-{KAFKA_VERSION}", _download_kafka) / "jars"


def fetch_once(name: str, download: Callable[[Path], None]) -> Path:
    """The cache's folder of this name, filled by one process at a time, and afresh after an interruption."""
    folder = user_cache_path("feedloom") / "servers" / name
    complete = folder / "complete"
    if complete.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{name}.lock"):
            if not complete.exists():
                # Filled in place, not renamed: conda packages have their location written into them.
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                download(folder)
                complete.touch()
    except OSError as error:
        raise ServersUnavailable(f"could not write to the cache (set XDG_CACHE_HOME): {error}") from error
    return folder


@functools.cache
def _java_version(program: str) -> int:
    said = subprocess.run([program, "-version"], capture_output=True, text=True, errors="replace").stderr
    version = re.search(r'version "(\d+)', said)
    return int(version[1]) if version else 0


def _from_conda(package: str, versions: str, *options: str) -> Path:
    def download(folder: Path) -> None:
        script = Path(__file__).with_name("conda.py")
        command: Command = (
            sys.executable,
            "-P",
            script,
            f"{package} {versions}",
            folder / "prefix",
            *options,
        )
        with progress(f"Downloading {package} from conda-forge (first run only)"):
            run(command, folder / "download.log", f"download {package}")

    return fetch_once(package, download) / "prefix"


def _download_kafka(folder: Path) -> None:
    maven = shutil.which("mvn") or _from_conda("maven", "3.*", "--no-dependencies") / "bin" / "mvn"
    java_home = {"JAVA_HOME": str(java().resolve().parents[1])}
    coordinates = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    wanted = "".join(f"<dependency>{coordinates.format(*jar.split(':'))}</dependency>" for jar in _JARS)
    (folder / "pom.xml").write_text(
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates.format('feedloom', 'broker', 1)}"
        f"<dependencies>{wanted}</dependencies></project>"
    )
    command = (
        *(maven, "--batch-mode", "--quiet", "--strict-checksums", _COPY_JARS),
        *("-DincludeScope=runtime", "-DoutputDirectory=jars", f"-Dmaven.repo.local={folder / 'maven'}"),
    )
    with progress(f"Downloading Apache Kafka {KAFKA_VERSION} from Maven Central (first run only)"):
        run(command, folder / "download.log", "download Apache Kafka", java_home)
    shutil.rmtree(folder / "maven")
