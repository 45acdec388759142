"""A stored score is reused for the same metric, and for no other."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openai
import pytest

import ragaskit as rk
from ragaskit.running.metrics import specify
from ragaskit.running.ragas_adapter import Scorer
from tests.running.rows import binary, notes

IMPORTS = """
import asyncio, collections, dataclasses, enum, functools, logging, pathlib, re, string, threading
import types, numpy as np, openai, pandas as pd, pyarrow as pa, pydantic, scipy.sparse
from ragas.llms import llm_factory
from ragas.metrics import DiscreteMetric, collections as current, numeric_metric
from ragas.metrics.result import MetricResult
"""
USES_X = "\ndef metric(response): return X"
SUBCLASS = "\nclass Mine(current.BaseMetric):\n    {}\nmetric = Mine(name='mine')"
MIDDLE = "[0] * 2000 + [EDIT] + [0] * 2000"
# Each is written with 1 and with 2 in place of EDIT.
EDITED = {
    "array": f"X = np.array({MIDDLE})",
    "last digit": "X = np.array([0.12345678901EDIT])",
    "table": f"X = pd.DataFrame({{'a': {MIDDLE}, 'b': 'text'}})",
    "long cell": "X = pd.Series(['a' * 99 + 'EDIT' + 'a' * 99])",
    "arrow": f"X = pa.array({MIDDLE})",
    "sparse": "X = scipy.sparse.csr_array([[EDIT]])",
    "nested": f"X = {{'a': [types.SimpleNamespace(b=np.array({MIDDLE}))]}}",
    "pattern": "X = re.compile('a' * 300 + 'EDIT')",
    "bound method": "X = re.compile('EDIT').search",
    "library object": "X = string.Template('EDIT')",
    "object": "class C: pass\nX = C()\nX.limit, X.words = EDIT, set('abcdefgh')",
    "cycle": "class C: pass\nX = C()\nX.limit, X.me = EDIT, X",
    "beside a client": "class C: pass\nX = C()\nX.client, X.limit = openai.OpenAI(), EDIT",
    "slots": "class C: __slots__ = ['limit']\nX = C()\nX.limit = EDIT",
    "method": "class C:\n    def f(self): return EDIT\nX = C()",
    "property": "class C:\n    @property\n    def f(self): return EDIT\nX = C()",
    "static method": "class X:\n    @staticmethod\n    def f(): return EDIT",
    "enum": "class X(enum.Enum):\n    A = EDIT",
    "unshown field": "@dataclasses.dataclass\nclass C:\n"
    "    a: int = dataclasses.field(repr=False)\nX = C(EDIT)",
    "reply form": "class X(pydantic.BaseModel):\n    a: int = pydantic.Field(description='EDIT')",
    "partial": "def f(a, b): return EDIT\nX = functools.partial(f, openai.OpenAI())",
    "cached helper": "@functools.cache\ndef X(): return EDIT",
    "deep helper": "N = EDIT\ndef a(): return N\ndef b(): return a()\ndef X(): return b() + X()",
    "helper in a list": "N = EDIT\ndef f(): return N\nX = [f]",
    "default of a dict": "X = collections.defaultdict(lambda: EDIT)",
    "other name": "F = [min, max][EDIT - 1]\ndef f(): return F\nX = [f]",
    "decorator": "def f(): pass\n@functools.wraps(f)\ndef X(): return EDIT\n",
    "inner metric": "X = current.Faithfulness(llm_factory('mEDIT', client=openai.AsyncOpenAI()))",
}
EDITED = {name: text + USES_X for name, text in EDITED.items()} | {
    "default": f"A = np.array({MIDDLE})\ndef metric(response, a=A): return a",
    "module": "own = types.ModuleType('own')\nown.N = EDIT\ndef metric(response): return own.N",
    "decorated": f"A = np.array({MIDDLE})\n@numeric_metric(allowed_values=(0, 1))\n"
    "def metric(response): return A",
    "subclass's global": "N = EDIT" + SUBCLASS.format("async def ascore(self, response): N"),
    "subclass's constant": SUBCLASS.format("N = EDIT\n    async def ascore(self, response): 1"),
    "subclass's array": SUBCLASS.format("async def ascore(self, response): 1")
    + f"\nmetric.a = np.array({MIDDLE})",
}
UNCHANGED = {
    "plain data": "X = {'a': [1, 2.5, None], 3: ('b', {'c'}), 'p': pathlib.PurePosixPath('a')}",
    "short pattern": "X = re.compile('a+')",
    "helper": "N = 3\ndef X(text): return len(text) > N",
    "record": "@dataclasses.dataclass\nclass C:\n    a: int = 1\nX = C()",
    "compiled functions": "from rapidfuzz.fuzz import ratio\nX = [ratio, np.dot, np.sqrt]",
    "client": "X = openai.OpenAI()",
    "tools": "X = [asyncio.Semaphore(2), logging.getLogger(), len, int]",
    "prompt metric": "X = DiscreteMetric(name='inner', prompt='{text}')",
}
UNCHANGED = {name: text + USES_X for name, text in UNCHANGED.items()} | {
    "discrete": "metric = DiscreteMetric(name='mine', prompt='{response}')",
    "subclass": SUBCLASS.format("async def ascore(self, response): return MetricResult(1)"),
    "subclass with a client": "C = openai.OpenAI()"
    + SUBCLASS.format("async def ascore(self, response): return C"),
}
# As version 0.2.0 gives them. Never make them anew.
RELEASED = {
    "compiled functions": "e851195e3928",
    "plain data": "6678fad8d560",
    "short pattern": "1cbbc14ed66b",
    "helper": "6c4d2bec4d83",
    "record": "2a88918edb2a",
    "client": "0894147a31ab",
    "tools": "ea49e830f756",
    "prompt metric": "b932fa4a17d9",
    "discrete": "7936b5a1146d",
    "subclass": "0ec9000b2b84",
    "subclass with a client": "1d31e3b3c158",
}


def signature(text, has_source=True):
    path = Path(f"metric{len(list(Path().iterdir()))}.py").resolve()
    if has_source:
        path.write_text(IMPORTS + text)
    names = {"__name__": "mine"}
    sys.modules.setdefault("mine", type(sys)("mine"))
    exec(compile(IMPORTS + text, path, "exec"), names)
    return Scorer(specify([names["metric"]])[0], "current").signature


def test_an_edit_in_the_middle_of_an_array_is_scored_anew():
    weights = np.zeros(5000)

    def weighted(response):
        return weights.sum()

    assert rk.evaluate(binary(1, 1), metrics=weighted)["weighted"] == [0]
    weights[2500] = 1
    assert rk.evaluate(binary(1, 1), metrics=weighted)["weighted"] == [1]
    assert "reused" in notes(rk.evaluate(binary(1, 1), metrics=weighted))


@pytest.mark.parametrize("case", EDITED)
def test_an_edit_that_no_repr_shows_changes_the_signature(case):
    first, again, edited = (signature(EDITED[case].replace("EDIT", n)) for n in "112")
    assert first == again != edited


def test_a_value_that_cannot_be_read_is_never_taken_for_the_same():
    text = "class C:\n    def __getstate__(self): raise TypeError\nX = C()" + USES_X
    assert signature(text) != signature(text)


def test_a_function_of_re_does_not_change_as_patterns_are_compiled():
    first = signature("X = re.search" + USES_X)
    assert signature("X = re.search\nX('a new pattern', '')" + USES_X) == first


def test_an_edit_inside_a_comprehension_is_seen_with_no_source():
    text = "def metric(response): return any(len(word) > EDIT for word in response)"
    first, edited = (signature(text.replace("EDIT", n), has_source=False) for n in "12")
    assert first != edited


@pytest.mark.parametrize("case", UNCHANGED)
def test_other_metrics_keep_their_released_signatures(case):
    assert signature(UNCHANGED[case]) == RELEASED[case]


def test_another_process_gives_the_same_signatures():
    code = (
        "from tests.running.test_signatures import EDITED, signature\n"
        "print([signature(text.replace('EDIT', '1')) for text in EDITED.values()])"
    )
    root = str(Path(__file__).parents[2])
    environment = os.environ | {"PYTHONPATH": root, "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == str([signature(t.replace("EDIT", "1")) for t in EDITED.values()])


def test_a_client_that_has_been_used_is_still_the_same(mock):
    client = openai.OpenAI(base_url=mock.url)

    def own_model(response):
        return len(client.embeddings.create(model="m", input=[response]).data)

    for _ in range(2):
        assert rk.evaluate(binary(1, 1), metrics=own_model)["own_model"] == [1]
    assert (rk.load("ragaskit.db").configs[1:], mock.stats()["embeddings"]) == ([], 1)


def test_nested_request_arguments_tell_two_llms_apart():
    from langchain_openai import ChatOpenAI
    from ragas.llms import llm_factory

    from ragaskit.running.user_models import UserModel

    address = {"api_key": "unused", "base_url": "http://127.0.0.1:9/v1"}
    client = openai.AsyncOpenAI(**address)
    variants = [{}, {"stop": ["a"]}, {"stop": ["b"]}]
    for thinks in (True, False):
        variants.append({"extra_body": {"chat_template_kwargs": {"enable_thinking": thinks}}})
    for build in (
        lambda arguments: llm_factory("m", client=client, **arguments),
        lambda arguments: ChatOpenAI(model="m", **address, **arguments),
    ):
        hashes = [UserModel(build(each)).sampling["client"] for each in variants * 2]
        assert len(set(hashes)) == len(variants)
