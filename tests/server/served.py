"""`ragaskit serve` in a child process on 127.0.0.1, for tests and the benchmark."""

import os
import re
import signal
import subprocess
import sys

import requests

KEY = "test-key-0123456789"
BOTS = """
import os, pathlib, time

HERE = pathlib.Path(__file__).parent

def quoting(question, contexts):
    time.sleep(0.01)
    return contexts[0] if contexts else "No idea."

def held(question, contexts):
    "Answers once, then waits while the file `hold` exists."
    while (HERE / "hold").exists() and (HERE / "answered").exists():
        time.sleep(0.05)
    (HERE / "answered").touch()
    return quoting(question, contexts)

def busy(question, contexts):
    until = time.perf_counter() + 0.1
    while time.perf_counter() < until:
        pass
    return quoting(question, contexts)

def situated(question, situation=""):
    raise ValueError(f"told {situation}")

def broken(question):
    raise ConnectionError(f"no index in {HERE}/index")

def crashing(question):
    os._exit(1)
"""


def add_assistants(folder, more=""):
    (folder / "bots.py").write_text(BOTS)
    names = ["quoting", "held", "busy", "situated", "broken", "crashing", "absent"]
    tables = [f'[{name}]\nfunction = "bots:{name}"\n' for name in names]
    (folder / "assistants.toml").write_text("".join(tables) + more)


class Served:
    def __init__(self, folder, *options, key=KEY):
        self.folder, self.key = folder, key
        self.command = [sys.executable, "-m", "ragaskit", "serve", str(folder), "--port", "0"]
        self.command += options

    def __enter__(self):
        environment = os.environ | {"RAGASKIT_API_KEY": self.key}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.process = subprocess.Popen(self.command, env=environment, **pipes)
        self.log = ""
        for line in self.process.stdout:
            self.log += line
            if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                self.url = address[0]
                return self
        raise RuntimeError(self.log)

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGTERM)
        # The pipe closes only once the workers have ended too.
        self.log += self.process.communicate(timeout=60)[0]

    def call(self, route, body=None, **options):
        """GET from the API, or POST where there is a body."""
        options.setdefault("headers", {"Authorization": f"Bearer {self.key}"})
        method = "GET" if body is None and "data" not in options else "POST"
        with self.session() as session:
            address = f"{self.url}/api/evaluation/{route}"
            return session.request(method, address, json=body, timeout=120, **options)

    def session(self):
        session = requests.Session()
        session.trust_env = False
        return session
