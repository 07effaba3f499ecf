"""The outfit index's files."""

import os

import numpy as np

from fgkg.outfits.snapshots import read_snapshot, snapshot_folder, write_snapshot


def test_a_killed_writer_s_draft_is_removed_and_a_running_one_s_stays():
    folder = snapshot_folder("drafts")
    for name in (".killed", ".running"):
        (folder / name / "new").mkdir(parents=True, exist_ok=True)
    os.utime(folder / ".killed", (0, 0))
    write_snapshot("drafts", "model", {"rows": np.arange(3)})
    assert [one.name for one in folder.glob(".*")] == [".running"]
    assert read_snapshot("drafts", "model")["rows"].tolist() == [0, 1, 2]
