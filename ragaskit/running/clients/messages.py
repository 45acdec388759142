"""What is put to a judge and what comes back, whichever kind of judge it is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from pydantic import BaseModel

from ragaskit.store.writing import Vector

_TASK = "\ninput: {"  # a line break cannot occur inside the JSON strings that follow it


@dataclass(frozen=True)
class Request:
    prompt: str
    form: type[BaseModel] | None  # None when the metric reads plain text
    temperature: float | None = None  # set where RAGAS chooses it call by call
    # An unusable reply and what is wrong with it, when the judge is being asked again.
    correction: tuple[str, str] | None = None

    @cached_property
    def task(self) -> dict[str, Any]:
        """The inputs that RAGAS wrote at the end of the prompt."""
        start = self.prompt.rfind(_TASK)
        try:
            task = json.JSONDecoder().raw_decode(self.prompt, start + len(_TASK) - 1)[0]
        except ValueError:
            return {}
        return task if start >= 0 else {}

    @property
    def corrected_prompt(self) -> str:
        """The prompt with its correction, for a judge that takes no conversation."""
        return f"{self.prompt}\n\n{self.correction[1]}" if self.correction else self.prompt


@dataclass(frozen=True)
class Sample:
    text: str
    cut_off: bool = False


@dataclass(frozen=True)
class Completion:
    samples: Sequence[Sample]  # at least one, and perhaps fewer than were asked for
    tokens: tuple[int, int] = (0, 0)  # prompt, completion


class Chat(Protocol):
    async def complete(self, request: Request, n: int) -> Completion: ...


class Embedder(Protocol):
    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        """A vector for each text, and the tokens that they took."""
