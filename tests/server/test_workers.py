"""These come last: they start every worker, and each would import RAGAS for itself."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from ragaskit.server.evaluations import MOST_AT_ONCE
from ragaskit.server.workspace import Workspace
from tests.server.served import Served, add_assistants

KB = {"kb_id": "example"}


def test_a_made_key_and_the_cards_outlive_a_crash_and_a_kill(tmp_path, monkeypatch):
    add_assistants(tmp_path)
    with Served(tmp_path, key="") as server:
        server.key = re.search(r"once: (\S+)", server.log)[1]
        assert server.call("expert", KB | {"expert_id": "crashing"}).status_code == 502
        card = server.call("knowledge-base", KB).json()
        unjudged = server.call("llm-judge", KB | {"test_dialogues": [{"question": "Why?"}]})
        assert "--judge" in unjudged.json()["detail"]
        server.process.kill()
    monkeypatch.delenv("RAGASKIT_API_KEY", raising=False)
    again = Workspace(tmp_path)
    assert again.is_key(server.key) and again.new_key is None
    kept = again.card(card["evaluation_id"]).to_dict()
    assert all(kept[key] == card[key] for key in card.keys() - {"raw_data"})
    saved = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(server.key.encode() in content for content in saved)


def test_long_evaluations_hold_up_no_get_and_one_too_many_is_refused(server):
    def kept():
        return {path.stem for path in server.folder.glob("scorecards/*.json")}

    (server.folder / "knowledge" / "tiny.txt").write_text("Rinse the mesh, then dry the pump.")
    first = server.call("knowledge-base", KB).json()["evaluation_id"]
    before, body = kept(), {"kb_id": "tiny", "expert_id": "held", "num_tests": 1}
    for name in ("hold", "answered"):
        (server.folder / name).touch()
    with ThreadPoolExecutor(MOST_AT_ONCE + 1) as clients:
        calls = [clients.submit(server.call, "expert", body) for _ in range(MOST_AT_ONCE + 1)]
        while not any(call.done() for call in calls):
            time.sleep(0.05)
        assert server.call(f"report/{first}").ok
        (server.folder / "hold").unlink()
        replies = sorted((call.result() for call in calls), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [200] * MOST_AT_ONCE + [429]
    assert "Retry-After" in replies[-1].headers
    assert kept() - before == {reply.json()["evaluation_id"] for reply in replies[:-1]}
