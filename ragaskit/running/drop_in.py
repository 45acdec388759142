"""The arguments of `ragas.evaluate`, in the terms of our own `evaluate`."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from ragaskit.errors import InputError
from ragaskit.running.judge import Judge


@dataclass(frozen=True)
class RagasOptions:
    dataset: Any = None
    run_config: Any = None
    column_map: dict[str, str] | None = None
    experiment_name: str | None = None
    batch_size: int | None = None
    raise_exceptions: bool = False
    show_progress: bool = True
    allow_nest_asyncio: bool = True  # either way, asyncio is left alone

    @classmethod
    def read(cls, options: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name, value in options.items():
            is_ragas = name in ("callbacks", "token_usage_parser", "return_executor")
            if is_ragas and value:
                raise InputError(
                    f"evaluate takes no {name}: the result has each verdict and the tokens used"
                )
            if not is_ragas and name not in known:
                raise InputError(f"evaluate has no argument {name!r}")
        return cls(**{name: value for name, value in options.items() if name in known})

    @property
    def columns(self) -> dict[str, str]:
        """`column_map` the way round that `load` takes it."""
        return {theirs: ours for ours, theirs in (self.column_map or {}).items()}

    def limited(self, judge: Judge) -> Judge:
        """The judge within the limits of `run_config` and `batch_size`."""
        config = self.run_config
        if config:
            workers = config.max_workers if config.max_workers > 0 else judge.workers
            judge = replace(
                judge, workers=workers, timeout=config.timeout, retries=config.max_retries
            )
        return replace(judge, workers=min(judge.workers, self.batch_size or judge.workers))
