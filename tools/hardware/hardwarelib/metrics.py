"""Starts `gpu-agent serve` for one scrape of its metrics."""

from __future__ import annotations

import http.client
import re
import socket
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from . import NoAnswer, programs
from .agent import Agent

LOOPBACK = "127.0.0.1"
START_SECONDS = 30
POLL_SECONDS = 0.02
SERIES_LINE = re.compile(r"^gpu_agent_(?P<name>\w+)\{(?P<labels>.*)\} (?P<value>\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True)
class Series:
    name: str  # without gpu_agent_
    labels: dict[str, str]
    value: float


@dataclass(frozen=True)
class Scrape:
    series: list[Series]

    def total(self, name: str, **labels: str) -> float | None:
        """Returns the sum of the series that have the labels, or None if none has."""
        values = [s.value for s in self.series if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None


def scrape(agent: Agent) -> Scrape:
    """Each call starts a new daemon, since a running one reuses the readings of an idle card."""
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        log_file = Path(scratch, "log")
        # With these two folders the daemon judges no software, and leaves an installed agent's state alone.
        command = [agent.path, "serve", "--root", scratch, "--state-dir", f"{scratch}/state"]
        command += ["--web.listen-address", f"{LOOPBACK}:{port}"]
        with log_file.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as daemon:
            try:
                return parse(await_metrics(daemon, port))
            except (OSError, http.client.HTTPException) as error:
                last_words = programs.last_lines(log_file.read_text(errors="replace"))
                raise NoAnswer(f"gpu-agent serve gave no metrics ({error}): {last_words}") from error
            finally:
                daemon.kill()


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        _, port = listener.getsockname()
    return int(port)


def await_metrics(daemon: subprocess.Popen[bytes], port: int) -> str:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            get(port, "/readyz")
            return get(port, "/metrics")
        except OSError:
            if daemon.poll() is not None or time.monotonic() > deadline:
                raise
        time.sleep(POLL_SECONDS)


def get(port: int, path: str) -> str:
    """It does without urllib, which would send the request to the user's proxy."""
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=START_SECONDS)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != HTTPStatus.OK:
            raise OSError(f"{path} answers with {response.status}")
        return response.read().decode()


def parse(text: str) -> Scrape:
    series = []
    for line in SERIES_LINE.finditer(text):
        labels = dict(LABEL.findall(line["labels"]))
        series.append(Series(line["name"], labels, float(line["value"])))
    return Scrape(series)
