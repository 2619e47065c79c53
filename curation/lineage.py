"""What datasets and experiments hold of a set of traces, for retention and erasure."""

from collections.abc import Collection
from dataclasses import dataclass

from curation.datasets.revisions import each, listed
from curation.datasets.service import Datasets

# A link lacks its trace if the span had not arrived when it was made.
_EXAMPLES = f"""
    SELECT example_id FROM example_links
    WHERE trace_id IN {each("traces")} OR (trace_id IS NULL AND span_id IN {each("spans")})
"""
_RUNS = f"""
    SELECT id FROM experiment_runs WHERE example_id IN ({_EXAMPLES}) OR trace_id IN {each("traces")}
    UNION SELECT run_id FROM experiment_evaluations WHERE trace_id IN {each("traces")}
"""


@dataclass(frozen=True)
class Derived:
    examples_by_dataset: dict[str, int]
    runs: int
    evaluations: int
    trace_ids: set[str]
    """Of those runs and evaluations, as their senders gave them."""


class Lineage:
    def __init__(self, datasets: Datasets) -> None:
        self._datasets, self._database = datasets, datasets.database

    def derived_from(self, trace_ids: Collection[str], span_ids: Collection[str]) -> Derived:
        """The examples, in any version, and the runs that were made on them or traced there."""
        bound = {"traces": listed(trace_ids), "spans": listed(span_ids)}
        with self._database.read() as db:
            examples = db.execute(
                f"""SELECT d.name, count(*) FROM dataset_examples AS e
                    JOIN datasets AS d ON d.id = e.dataset_id
                    WHERE e.id IN ({_EXAMPLES}) GROUP BY d.name""",
                bound,
            ).fetchall()
            runs, evaluations = (
                [row[0] for row in db.execute(f"SELECT trace_id FROM {rows} IN ({_RUNS})", bound)]
                for rows in ("experiment_runs WHERE id", "experiment_evaluations WHERE run_id")
            )
        return Derived(dict(examples), len(runs), len(evaluations), {*runs, *evaluations} - {None})

    def erase(self, trace_ids: Collection[str], span_ids: Collection[str]) -> None:
        """Remove all that `derived_from` counts."""
        bound = {"traces": listed(trace_ids), "spans": listed(span_ids)}
        with self._database.write() as db:
            db.execute(f"DELETE FROM experiment_runs WHERE id IN ({_RUNS})", bound)
            self._datasets.history.erase({row[0] for row in db.execute(_EXAMPLES, bound)})
