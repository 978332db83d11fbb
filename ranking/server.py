"""A lazyctx server over one folder, with a home of its own."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sets import ROOT, Json


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        client = {"name": "fit", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method: str, parameters: Json) -> Json:
        self.send({"id": 1, "method": method, "params": parameters})
        for line in self.process.stdout or []:
            if "id" in (message := json.loads(line)):
                result: Json = message["result"]
                return result
        raise RuntimeError("lazyctx stopped")

    def call(self, tool: str, arguments: Json) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text: str = result["content"][0]["text"]
        if result.get("isError"):
            raise RuntimeError(f"{arguments}: {text}")
        return text


@contextmanager
def serving(binary: Path, folder: Path, home: Path, variables: dict[str, str]) -> Iterator[Server]:
    environment = {**os.environ, "HOME": str(home), "LAZYCTX_HOME": str(home), **variables}
    root = ["--root", f"{ROOT}={folder / ROOT}"]
    subprocess.run([binary, "index", *root], env=environment, check=True, capture_output=True)
    pipe = subprocess.PIPE
    with subprocess.Popen([binary, "serve", *root], env=environment, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        yield Server(process)
