"""Twenty clients at once on `ragaskit serve`, while another reads.

    python -m benchmarks.server

Each client has a constructed knowledge base of 2,000 chunks graded, and then an assistant that
keeps a core busy. It exits 1 if a card is lost or any GET meanwhile takes 200 ms.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.scorecards import make_chunks
from tests.server.served import Served, add_assistants

CLIENTS, CHUNKS, LONGEST_MS = 20, 2_000, 200


def client(server):
    expert = {"kb_id": "large", "expert_id": "busy", "num_tests": 5}
    replies = [server.call("knowledge-base", {"kb_id": "large"}), server.call("expert", expert)]
    return [reply.json()["evaluation_id"] for reply in replies if reply.ok]


def milliseconds(server, route):
    started = time.perf_counter()
    server.call(route).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def main(folder):
    add_assistants(folder)
    (folder / "knowledge").mkdir()
    chunks = make_chunks(CHUNKS, "en", np.random.default_rng(0))
    chunks.to_csv(folder / "knowledge" / "large.csv", index=False)
    with Served(folder) as server, ThreadPoolExecutor(CLIENTS) as pool:
        first = client(server)[0]
        times = {f"report/{first}": [], "summary/large": []}
        started = time.perf_counter()
        clients = [pool.submit(client, server) for _ in range(CLIENTS)]
        while not all(each.done() for each in clients):
            for route, taken in times.items():
                taken.append(milliseconds(server, route))
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        ids = {id for each in clients for id in each.result()}
        server.process.kill()
    with Served(folder) as server:
        kept = sum(server.call(f"report/{id}").ok for id in ids)
    print(
        f"{kept} of {2 * CLIENTS} cards, made in {seconds:.0f} s, open after a kill and a restart"
    )
    for route, taken in times.items():
        figures = f"median {np.median(taken):.0f} ms, slowest {max(taken):.0f} ms"
        print(f"GET {route.split('/')[0]:8} {len(taken):4} calls: {figures}")
    return int(kept < 2 * CLIENTS or max(map(max, times.values())) >= LONGEST_MS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
