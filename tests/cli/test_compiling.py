import subprocess
import sys

SCRIPT = """
import sys, time
from numba.core import event
import gridrl.cli, gridrl.compile.jit

@gridrl.cli.app.command()
def wait(seconds: float):
    for _ in range(3):
        with event.trigger_event("numba:compile"), event.trigger_event("numba:compile"):
            time.sleep(seconds)
        print("compiled", file=sys.stderr)

gridrl.cli.main()
"""


def test_it_says_once_that_it_is_compiling_when_that_has_taken_a_second():
    done = subprocess.run([sys.executable, "-c", SCRIPT, "wait", "0.6"], capture_output=True, text=True, check=True)
    assert [line.partition(",")[0] for line in done.stderr.splitlines()] == ["compiled", "compiling"] + ["compiled"] * 2
    assert not done.stdout
