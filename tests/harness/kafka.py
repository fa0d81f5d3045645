"""A server that speaks Kafka's protocol, and the build of Millrace that does."""

import functools
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from .proxy import Proxy
from .tools import ROOT, TARGET
from .waiting import wait_until

PARTITIONS = 4
"""What the server gives a topic, which it makes when the name is first used."""

BUILD_SECONDS = 3600


def cargo_with_kafka(command: str, *arguments: str) -> None:
    """In a folder of its own, so that the default binary stays."""
    options = ["--features", "millrace/kafka", "--target-dir", str(TARGET / "kafka")]
    env = os.environ | ({} if "--release" in arguments else {"CFLAGS": "-O0 -g0"})
    subprocess.run(["cargo", command, *options, *arguments], cwd=ROOT, env=env, check=True)


@functools.cache
def full_binary(release: bool = False) -> Path:
    if given := os.environ.get("MILLRACE_FULL_BINARY"):
        return Path(given).resolve()
    cargo_with_kafka("build", *["--release"] * release)
    return TARGET / "kafka" / ("release" if release else "debug") / "millrace"


class Kafka:
    """librdkafka's mock cluster with one broker, on loopback. It lives as long as its producer."""

    def __init__(self, compression: str = "none") -> None:
        self._sending = {"compression.type": compression, "message.max.bytes": 1_000_000_000}

    def start(self) -> Self:
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 3, **self._sending})
        [broker] = self._producer.list_topics(timeout=60).brokers.values()
        self.port: int = broker.port
        self.address = f"127.0.0.1:{self.port}"
        self._readers: dict[str, tuple[Consumer, list[Any]]] = {}
        return self

    def advertise(self, proxy: Proxy) -> str:
        """Clients go where the broker says that it is, so its replies must name the proxy."""
        real, shown = (b"127.0.0.1" + port.to_bytes(4) for port in (self.port, proxy.port))
        proxy.on_reply = lambda chunk: chunk.replace(real, shown)
        return f"127.0.0.1:{proxy.port}"

    def send(
        self, topic: str, values: Iterable[str | None], key: bytes | None = None, partition: int = 0
    ) -> None:
        for value in values:
            self._producer.produce(topic, value, key, partition)
        assert self._producer.flush(60) == 0

    def _consumer(self, group: str) -> Consumer:
        settings = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 50}
        return Consumer({"bootstrap.servers": self.address, **settings})

    def messages(self, topic: str) -> list[Any]:
        """All that the topic holds, each partition's in order."""
        if topic not in self._readers:
            self._producer.list_topics(topic, timeout=60)
            reader = self._consumer("tests")
            reader.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
            self._readers[topic] = (reader, [])
        reader, messages = self._readers[topic]
        count = sum(reader.get_watermark_offsets(each, 60)[1] for each in reader.assignment())
        while len(messages) < count:
            messages += (each for each in reader.consume(1000, 0.05) if not each.error())
        return messages

    def wait_for(self, topic: str, count: int) -> list[Any]:
        wait_until(lambda: len(self.messages(topic)) >= count, f"{count} messages on {topic}")
        return self.messages(topic)

    def committed(self, group: str, topic: str) -> int:
        """How many of the topic's messages the group is done with."""
        consumer = self._consumer(group)
        offsets = consumer.committed([TopicPartition(topic, n) for n in range(PARTITIONS)], 60)
        consumer.close()
        return sum(max(each.offset, 0) for each in offsets)

    def close(self) -> None:
        for reader, _ in self._readers.values():
            reader.close()
        del self._producer
