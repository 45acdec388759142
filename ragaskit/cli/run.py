"""`ragaskit run`: evaluate, then audit."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ragaskit.cli import check, shell
from ragaskit.errors import require_choice


def run(
    sources: check.Sources,
    judge: Annotated[
        str | None,
        typer.Option(
            "--judge", "--model", metavar="MODEL", help="A model's name, or local for no key."
        ),
    ] = None,
    metrics: check.Metrics = None,
    replays: check.Replays = 1,
    store: Annotated[Path, typer.Option(help="The file that keeps every reply.")] = Path(
        "ragaskit.db"
    ),
    base_url: shell.BaseUrl = None,
    embedding_model: Annotated[str, typer.Option(metavar="MODEL")] = "text-embedding-3-small",
    embedding_base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Its key is EMBEDDING_API_KEY.")
    ] = None,
    prompts: Annotated[
        Literal["current", "legacy"], typer.Option(help="Legacy is what ragas.evaluate sends.")
    ] = "current",
    temperature: Annotated[float | None, typer.Option(help="By default, RAGAS's.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The longest reply.")] = None,
    reply_format: Annotated[
        Literal["json", "schema", "text"] | None,
        typer.Option(help="Small local models need schema."),
    ] = None,
    workers: Annotated[int, typer.Option(help="The most requests at once.")] = 16,
    timeout: Annotated[float, typer.Option(help="Seconds for one request.")] = 180,
    requests_per_minute: Annotated[float | None, typer.Option(help="A cap to stay under.")] = None,
    exclude_unusable: check.ExcludeUnusable = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check and estimate.")] = False,
    price: check.Price = None,
    claim: shell.Claim = None,
    claims: shell.Claims = None,
    label: shell.Label = None,
    baseline: shell.Baseline = None,
    columns: shell.Columns = None,
    outputs: shell.Outputs = None,
    as_json: shell.Json = False,
    lang: shell.Lang = "en",
    strict: shell.Strict = False,
) -> None:
    """Score rows with RAGAS, then audit the scores. The key is read from OPENAI_API_KEY."""
    from ragaskit.claims.reading import read_claims
    from ragaskit.report.audit import audit
    from ragaskit.running.evaluate import evaluate
    from ragaskit.running.judge import LOCAL_METRICS, Judge

    chosen = None
    if judge is not None:
        chosen = Judge(
            judge,
            base_url,
            embedding_model=embedding_model,
            embedding_base_url=embedding_base_url,
            embedding_api_key=os.environ.get("EMBEDDING_API_KEY"),
            prompts=prompts,
            temperature=temperature,
            max_tokens=max_tokens,
            reply_format=reply_format,
            workers=workers,
            timeout=timeout,
            requests_per_minute=requests_per_minute,
        )
        metrics = metrics or (list(LOCAL_METRICS) if chosen.local_model else None)
    if dry_run:
        check.check(
            sources, metrics, exclude_unusable, replays, price, columns, outputs, as_json, lang
        )
    rows = shell.load_paths(sources, columns)
    published: list[str | Path] = [*(claim or []), *(claims or [])]
    # A slip in these would otherwise come to light only after the judging.
    require_choice("--baseline", baseline or rows.configs[0], rows.configs)
    shell.require_savable(outputs, store, *rows._inputs, *(claims or []))
    names, labels = check.metric_names(metrics), shell.pairs("--label", label)
    for config in labels.values():
        require_choice("the NAME in --label", config, rows.configs)
    if published:
        read_claims(published, rows.configs, names or [])
    try:
        study = evaluate(
            rows, chosen, names, replays=replays, store=store, exclude=exclude_unusable
        )
    except KeyboardInterrupt:
        print(f"Interrupted. {store} has the replies; run this again to resume.", file=sys.stderr)
        raise
    report = audit(study, claims=published, baseline=baseline, labels=labels, lang=lang)
    shell.deliver(report, lang, as_json, outputs)
    raise typer.Exit(int(strict and report.failed))
