import os
import subprocess
import sys

from gridrl.files import replacing

WRITER = """
import sys
from gridrl.files import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    print(draft, flush=True)
    input()
"""


def save(path):
    with replacing(path) as draft:
        draft.write_text("whole")


def test_the_next_save_removes_a_killed_saves_draft_and_never_a_living_ones(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "a.npz"], **pipes) as writer:
        draft = writer.stdout.readline().strip()
        save(tmp_path / "b.npz")
        assert os.path.exists(draft)
        writer.kill()
    save(tmp_path / "b.npz")
    assert os.listdir(tmp_path) == ["b.npz"]


def test_another_machines_draft_goes_once_it_is_a_day_old(tmp_path):
    fresh, old = (tmp_path / f".gridrl-00000000-999999999-{digit * 12}.npz" for digit in "ab")
    mine = tmp_path / ".gridrl-notes.txt"
    for path in (fresh, old, mine):
        path.touch()
        os.utime(path, None if path is fresh else (0, 0))
    save(tmp_path / "b.npz")
    assert [path.exists() for path in (fresh, old, mine)] == [True, False, True]
