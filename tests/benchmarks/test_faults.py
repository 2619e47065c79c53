"""The fault trials in short. Each raises if it finds a fault."""

from benchmarks.faults import full_disk, kills, overload, soak


def test_kills(tmp_path):
    figures = kills.run(tmp_path, rounds=3, seed=1)
    assert figures["Spans"] >= figures["Examples from the rule"] >= 3


def test_a_full_disk(tmp_path):
    figures = full_disk.run(tmp_path, real_disk=False, seed=1)
    assert figures["Exports refused, then stored"] == 10
    assert figures["Other writes refused"] > 0


def test_overload(tmp_path):
    figures = overload.run(tmp_path, 4, waiting_mib=8, transport="http", seed=1, tolerance=1)
    assert figures["Requests stored"] > 0


def test_a_soak(tmp_path):
    # Too short for DuckDB's log to reach its full size. The store's tests show the file level off.
    figures = soak.run(tmp_path, seconds=5, rate=1000, keep_mib=1, seed=1, tolerance=2)
    assert figures["Spans left"] < figures["Spans sent"] / 2
