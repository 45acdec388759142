import re
import time
from concurrent.futures import ThreadPoolExecutor

from ragaskit.server.access import Access
from ragaskit.server.workspace import Workspace
from tests.server.served import Served, add_assistants

KB = {"kb_id": "example"}
AT_ONCE = 3
# Each worker takes seconds to start, so this server has one. The benchmark has them all.
SMALL_SERVER = f"""
import runpy
from ragaskit.server import evaluations
evaluations.WORKERS, evaluations.MAX_UNFINISHED = 1, {AT_ONCE}
runpy.run_module("ragaskit", run_name="__main__")
"""


def test_no_card_is_lost_to_a_crowd_a_crash_or_a_kill(tmp_path, monkeypatch, capsys):
    add_assistants(tmp_path)
    server = Served(tmp_path, key="")
    server.command[1:3] = ["-c", SMALL_SERVER]
    with server:
        server.key = re.search(r"once: (\S+)", server.log)[1]
        unjudged = server.call("llm-judge", KB | {"test_dialogues": [{"question": "Why?"}]})
        assert "--judge" in unjudged.json()["detail"]
        assert server.call("expert", KB | {"expert_id": "crashing"}).status_code == 502
        card = server.call("knowledge-base", KB).json()
        *finished, refused = crowd(server, card["evaluation_id"])
        server.process.kill()
    assert [reply.status_code for reply in finished] == [200] * AT_ONCE
    assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)

    monkeypatch.delenv("RAGASKIT_API_KEY", raising=False)
    assert Access(tmp_path, 0).is_key(server.key) and "Your key" not in capsys.readouterr().out
    again = Workspace(tmp_path)
    ids = {card["evaluation_id"], *(reply.json()["evaluation_id"] for reply in finished)}
    assert {each.evaluation_id for each in again.history()} == ids
    kept = again.card(card["evaluation_id"]).to_dict()
    assert all(kept[key] == card[key] for key in card.keys() - {"raw_data"})
    saved = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(server.key.encode() in content for content in saved)


def crowd(server, evaluation_id):
    """The replies to one evaluation too many. A report is read while they are all held up."""
    for name in ("hold", "answered"):
        (server.folder / name).touch()
    body = KB | {"expert_id": "held", "num_tests": 1}
    with ThreadPoolExecutor(AT_ONCE + 1) as clients:
        calls = [clients.submit(server.call, "expert", body) for _ in range(AT_ONCE + 1)]
        while not any(call.done() for call in calls):
            time.sleep(0.05)
        assert server.call(f"report/{evaluation_id}").ok
        (server.folder / "hold").unlink()
    return sorted((call.result() for call in calls), key=lambda reply: reply.status_code)
