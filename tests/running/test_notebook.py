import time

from jupyter_client.manager import run_kernel

from tests.running.rows import binary

CELL = "print(rk.evaluate(rows, 'mock', 'context_recall', replays={}).scores.score.sum())"


def run_cell(kernel, code):
    printed = []
    reply = kernel.execute_interactive(code, output_hook=printed.append, timeout=120)["content"]
    assert reply["status"] == "ok", reply
    return "".join(m["content"]["text"] for m in printed if m["content"].get("name") == "stdout")


def test_a_kernel_runs_twice_is_interrupted_and_runs_again(mock):
    with run_kernel() as kernel:
        run_cell(kernel, f"import ragaskit as rk; rows = {binary(4, 3)}")
        assert run_cell(kernel, CELL.format(1)) == "3.0\n"
        assert run_cell(kernel, CELL.format(2)) == "6.0\n"
        mock.reset(fault="hang")
        kernel.execute(CELL.format(3), stop_on_error=False)
        while mock.stats()["chat"] < 4:
            time.sleep(0.01)
        kernel.parent.interrupt_kernel()
        assert kernel.get_shell_msg(timeout=20)["content"]["ename"] == "KeyboardInterrupt"
        mock.reset()
        assert run_cell(kernel, CELL.format(3)) == "9.0\n"
        assert mock.stats()["chat"] == 4
