"""A stand-in for an OpenAI-compatible judge, served on 127.0.0.1 from a child process.

    with MockJudge() as mock:
        mock.reset(latency_ms=200, fault="429", fault_rate=0.2)
        ...  # point a client at mock.url
        mock.stats()["chat"]

It rules by word overlap, so a reply depends only on the prompt. Flips and faults are drawn from the
seed, the prompt and how often that prompt was seen: a replay differs from the first run, yet the
whole sequence repeats after a reset. Token counts are characters divided by four.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import re
import socket
import struct
import subprocess
import sys
import time
import urllib.request
import zlib
from collections import Counter
from dataclasses import dataclass

FAULTS = {
    **dict.fromkeys(("400", "402", "429", "500"), "that HTTP status"),
    "garbage": "prose in place of JSON",
    "fenced": "the JSON in a code fence, among chatter",
    "truncated": "half of the JSON",
    "hang": "no reply for hang_s",
    "empty": "no statements",
    "drop": "unsupported statements are left out of verdict lists",
    "two": "2 in place of the verdict 1, and 7 as a rubric score",
    "ignore_n": "one choice, whatever n is",
    "reject_n": "status 400 when n is above 1",
}
SAMPLING = ("temperature", "top_p", "n", "seed", "max_tokens", "max_completion_tokens")
DIMENSIONS = 64


@dataclass(frozen=True)
class Settings:
    latency_ms: float = 0
    embed_latency_ms: float | None = None  # None: the same as latency_ms
    flip: float = 0  # the chance that a verdict is inverted while its reason stays
    seed: int = 0
    fault: str = ""
    fault_rate: float = 1
    only: str = ""  # flips and faults touch only the prompts that this pattern finds
    times: list[int] | None = None  # and only at these sightings of a prompt, counted from 1
    hang_s: float = 30
    retry_after_ms: float = 10
    serial: bool = False  # one request at a time, as a small local server works
    api_key: str = ""  # when set, any other key is refused
    models: list[str] | None = None  # when set, any other model is unknown
    refuses: str = ""  # a request field that is answered with status 400
    largest_batch: int = 2048


def words(text):
    return re.findall(r"[\u4e00-\u9fff]|[a-z0-9]+", text.lower())


def sentences(text):
    return [part.strip() for part in re.split(r"(?<=[.!?])\s+|(?<=[。！？])", text) if part.strip()]


def overlap(statement, context):
    own = set(words(statement))
    return len(own & set(words(context))) / len(own) if own else 0


def supported(statement, context):
    return overlap(statement, context) >= 0.8


def draw(*parts):
    """A uniform number in [0, 1) that its arguments fix."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest()) / 2**48


class Ruling:
    """The reply to one RAGAS prompt. Each kind of prompt has the method of its name."""

    KINDS = (
        ("feedback", "rubric"),
        ("attributed", "recall"),
        ("noncommittal", "question"),
        ("TP", "correctness"),
        ("claims", "claims"),
        ("entities", "entities"),
    )

    def __init__(self, prompt, flipped, fault):
        self.template, marker, task = prompt.rpartition("\ninput: {")
        self.task = json.JSONDecoder().raw_decode("{" + task)[0] if marker else {}
        self.flipped, self.fault = flipped, fault

    @property
    def kind(self):
        if "statements" in self.task:
            return "nli"
        for field, kind in (*self.KINDS, ("verdict", "precision"), ("statements", "statements")):
            if f'"{field}"' in self.template:
                return kind
        return "rating"

    def split(self, text):
        return [] if self.fault == "empty" or text.startswith("I cannot") else sentences(text)

    def verdict(self, position, holds, field="verdict"):
        reason = "The context contains it." if holds else "The context does not contain it."
        value = int(holds != self.flipped(position))
        return {"reason": reason, field: value * 2 if self.fault == "two" else value}

    def verdicts(self, statements, field):
        held = [supported(statement, self.task["context"]) for statement in statements]
        return [
            {"statement": statement, **self.verdict(position, holds, field)}
            for position, (statement, holds) in enumerate(zip(statements, held, strict=True))
            if holds or self.fault != "drop"
        ]

    def statements(self):
        return {"statements": self.split(self.task["answer"])}

    def claims(self):
        return {"claims": self.split(self.task["response"])}

    def nli(self):
        return {"statements": self.verdicts(self.task["statements"], "verdict")}

    def recall(self):
        return {"classifications": self.verdicts(self.split(self.task["answer"]), "attributed")}

    def precision(self):
        reference = sentences(self.task.get("answer") or self.task["response"])
        return self.verdict(0, any(supported(s, self.task.get("context", "")) for s in reference))

    def question(self):
        answer = self.task["response"]
        question = f"What about {' '.join(words(answer)[:8])}?"
        return {"question": question, "noncommittal": int("don't know" in answer.lower())}

    def correctness(self):
        answer, truth = self.task["answer"], self.task["ground_truth"]
        groups = {
            "TP": [s for s in answer if supported(s, " ".join(truth))],
            "FP": [s for s in answer if not supported(s, " ".join(truth))],
            "FN": [s for s in truth if not supported(s, " ".join(answer))],
        }
        return {k: [{"statement": s, "reason": k} for s in group] for k, group in groups.items()}

    def entities(self):
        text = " ".join(self.split(self.task["text"]))
        return {"entities": sorted(set(re.findall(r"[A-Z]\w+", text)))}

    def rubric(self):
        share = overlap(self.task.get("user_input", ""), self.task.get("response", ""))
        score = 1 + round(4 * share)
        if self.flipped(0):
            score += 1 if score < 5 else -1
        feedback = f"The answer takes up {share:.0%} of the question's words."
        return {"feedback": feedback, "score": 7 if self.fault == "two" else score}

    def rating(self):
        return {"rating": 2}

    def choice(self):
        text = json.dumps(getattr(self, self.kind)(), ensure_ascii=False)
        spoilt = {
            "garbage": "Sorry, no can do.",
            "fenced": f"Here is my ruling:\n```json\n{text}\n```\nI hope that helps.",
            "truncated": text[: len(text) // 2],
        }
        return {
            "message": {"role": "assistant", "content": spoilt.get(self.fault, text)},
            "finish_reason": "length" if self.fault == "truncated" else "stop",
        }


def vector(text, encoding):
    numbers = [0.01] * DIMENSIONS
    for word in words(text):
        numbers[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    packed = struct.pack(f"<{DIMENSIONS}f", *numbers)
    return base64.b64encode(packed).decode() if encoding == "base64" else numbers


def refusal(status, message):
    return status, {"error": {"message": message}}


class Bench:
    """The settings and counters between two resets."""

    def __init__(self, settings):
        self.settings = settings
        self.counts, self.kinds, self.sampling, self.seen = (Counter() for _ in range(4))
        self.keys, self.spans = set(), []
        self.in_flight = self.peak = 0
        self.turn = asyncio.Lock() if settings.serial else contextlib.nullcontext()

    def stats(self):
        starts, ends = zip(*self.spans or [(0, 0)], strict=True)
        elapsed = max(ends) - min(starts)
        counted = ("chat", "embeddings", "embedded", "faults", "prompt_tokens", "completion_tokens")
        return {
            **{name: self.counts[name] for name in counted},
            "unique_prompts": len(self.seen),
            "kinds": self.kinds,
            "sampling": self.sampling,
            "keys": sorted(self.keys),
            "peak_in_flight": self.peak,
            "mean_in_flight": round((sum(ends) - sum(starts)) / elapsed, 2) if elapsed else 0,
        }

    async def answer(self, route, body, key):
        self.counts[route] += 1
        self.keys.add(key)
        if self.settings.api_key and key != self.settings.api_key:
            return refusal(401, f"Incorrect API key provided: {key}")
        if self.settings.models and body["model"] not in self.settings.models:
            return refusal(404, f"The model `{body['model']}` does not exist")
        if self.settings.refuses in body:
            return refusal(400, f"Unsupported parameter: '{self.settings.refuses}'")
        start = time.perf_counter()
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            async with self.turn:
                return await getattr(self, route)(body)
        finally:
            self.in_flight -= 1
            self.spans.append((start, time.perf_counter()))

    async def chat(self, body):
        settings, n = self.settings, body.get("n") or 1
        prompt = next(m["content"] for m in body["messages"] if m["role"] == "user")
        self.seen[key := hashlib.sha256(prompt.encode()).hexdigest()] += 1
        dice = (settings.seed, key, self.seen[key])
        touched = re.search(settings.only, prompt) and dice[2] in (settings.times or dice[2:])
        fault = settings.fault if touched and draw(*dice, "fault") < settings.fault_rate else ""
        flip = settings.flip if touched else 0
        rulings = [
            Ruling(prompt, lambda at, sample=sample: draw(*dice, sample, at) < flip, fault)
            for sample in range(1 if fault == "ignore_n" else n)
        ]
        choices = [{"index": at, **ruling.choice()} for at, ruling in enumerate(rulings)]
        self.kinds[rulings[0].kind] += 1
        self.sampling[" ".join(f"{name}={body[name]}" for name in SAMPLING if name in body)] += 1
        self.counts["faults"] += bool(fault)
        await asyncio.sleep(settings.hang_s if fault == "hang" else settings.latency_ms / 1000)
        if fault.isdigit() or (fault == "reject_n" and n > 1):
            return refusal(int(fault) if fault.isdigit() else 400, "injected fault")
        usage = {
            "prompt_tokens": sum(len(m["content"]) for m in body["messages"]) // 4,
            "completion_tokens": sum(len(c["message"]["content"]) for c in choices) // 4,
        }
        self.counts.update(usage)
        about = {"id": "mock", "object": "chat.completion", "created": 0, "model": body["model"]}
        usage["total_tokens"] = sum(usage.values())
        return 200, {**about, "choices": choices, "usage": usage}

    async def embeddings(self, body):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        if len(texts) > self.settings.largest_batch:
            return refusal(400, "batch size is invalid")
        self.counts["embedded"] += len(texts)
        latency = self.settings.embed_latency_ms
        await asyncio.sleep((self.settings.latency_ms if latency is None else latency) / 1000)
        encoding = body.get("encoding_format")
        data = [
            {"object": "embedding", "index": at, "embedding": vector(text, encoding)}
            for at, text in enumerate(texts)
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), len("".join(texts)) // 4)
        return 200, {"object": "list", "model": body["model"], "data": data, "usage": usage}


async def serve():
    from aiohttp import web

    bench = Bench(Settings())

    async def handle(request):
        nonlocal bench
        body = await request.json()
        route = {"/v1/chat/completions": "chat", "/v1/embeddings": "embeddings"}.get(request.path)
        if request.path == "/v1/reset":
            bench = Bench(Settings(**body))
        if request.path in ("/v1/reset", "/v1/stats"):
            return web.json_response(bench.stats())
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        status, reply = await bench.answer(route, body, key) if route else refusal(404, "no route")
        wait = {"retry-after-ms": str(bench.settings.retry_after_ms)} if status >= 429 else {}
        return web.json_response(reply, status=status, headers=wait)

    app = web.Application(client_max_size=2**28)
    app.router.add_post("/{path:.*}", handle)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener, backlog=2048).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # returns when the parent leaves, however it leaves
    await runner.cleanup()


class MockJudge:
    """Starts the server on entry. `reset` takes the fields of `Settings` and zeroes `stats`."""

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, "-P", __file__], text=True, **pipes)
        self.url = self.process.stdout.readline().strip()
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate()

    def reset(self, **settings):
        if (fault := Settings(**settings).fault) and fault not in FAULTS:
            raise ValueError(f"fault must be one of {list(FAULTS)}, not {fault!r}")
        self._post("/reset", settings)

    def stats(self):
        return self._post("/stats", {})

    def _post(self, path, body):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + path, json.dumps(body).encode(), timeout=30) as response:
            return json.load(response)


if __name__ == "__main__":
    asyncio.run(serve())
