"""Dataset runs in the background: starting, watching, cancelling and resuming them."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from collector.errors import ConflictError, NotFoundError, UnavailableError
from collector.model.json_text import as_text
from curation.contract.experiments import ScoreSummary
from curation.database import Database
from curation.datasets.examples import Selection
from curation.datasets.model import Ref
from curation.experiments.model import StoredExperiment
from curation.experiments.service import Experiments
from curation.playground.connection import Connection
from curation.playground.drafts import Edits
from curation.playground.evaluators import Evaluator, named
from curation.playground.job import Job
from curation.playground.plan import Plan, RunOptions
from curation.playground.tracing import ExportSpans
from curation.playground.worker import State, Worker
from curation.prompts.chat import Chat
from curation.prompts.service import Version

MAX_RUNNING = 8


# Only memory knows that a run is under way. Its row says `unfinished` until it ends.
_TABLE = """
CREATE TABLE IF NOT EXISTS playground_runs (
    experiment_id INTEGER PRIMARY KEY REFERENCES experiments ON DELETE CASCADE,
    state TEXT NOT NULL,
    error TEXT,
    notes TEXT NOT NULL,
    plan TEXT NOT NULL
)
"""


@dataclass(frozen=True)
class Progress:
    """The experiment has the counts of runs. `error` says why a failed run stopped."""

    experiment: StoredExperiment
    state: State
    error: str | None
    notes: list[str]


class Runs:
    def __init__(
        self,
        database: Database,
        experiments: Experiments,
        connect: Callable[[str], Connection],
        export_spans: ExportSpans,
    ) -> None:
        database.create_tables(_TABLE)
        self._database, self._connect, self._export_spans = database, connect, export_spans
        self.experiments = experiments
        self._lock = threading.RLock()
        self._workers: dict[int, Worker] = {}
        self._stopped = False

    def start(
        self,
        dataset: Ref,
        version: Ref | None,
        prompt: Version | None,
        edits: Edits,
        options: RunOptions,
    ) -> Progress:
        """Check everything, make the experiment, and return while it runs."""
        datasets = self.experiments.datasets
        pinned = datasets.version(datasets.get(dataset).id, version)
        datasets.examples.check_splits(pinned, options.splits)
        chat = edits.applied_to(prompt.chat if prompt else Chat())
        connection = self._connect(chat.provider)
        chat = chat.model_copy(update={"provider": connection.provider.name})
        plan = Plan(
            chat=chat,
            prompt=prompt.label if prompt else None,
            variables=options.variables,
            evaluators={n: _with_model(e, chat) for n, e in named(options.evaluators).items()},
            concurrency=options.concurrency,
        )
        connections = self._connections(plan, {chat.provider: connection})
        chunks = datasets.examples.stream(pinned, Selection(options.splits))
        notes = plan.check(itertools.chain.from_iterable(chunks), connection)
        about = {"provider": chat.provider, "model": chat.model, "parameters": chat.parameters}
        source = (
            {"prompt": prompt.label, "prompt_edited": _differs(prompt.chat, chat)} if prompt else {}
        )
        with self._lock:
            self._check_room()
            with self._database.write() as db:
                experiment = self.experiments.create(
                    pinned.dataset_id,
                    version=pinned.id,
                    name=options.name,
                    description=options.description
                    or " on ".join(filter(None, (plan.prompt, chat.model))),
                    metadata=options.metadata | source | about,
                    splits=options.splits,
                    repetitions=options.repetitions,
                )
                db.execute(
                    "INSERT INTO playground_runs VALUES (?, 'unfinished', NULL, ?, ?)",
                    (experiment.id, as_text(notes), as_text(plan.model_dump())),
                )
            self._launch(experiment, plan, connections)
        return self.progress(experiment.id)

    def find(self, experiment_id: int) -> Progress | None:
        """None for an experiment that the playground did not run."""
        # Asked first: a worker stores its last state before it leaves the list.
        running = experiment_id in self._workers
        with self._database.read() as db:
            query = "SELECT state, error, notes FROM playground_runs WHERE experiment_id = ?"
            row = db.execute(query, [experiment_id]).fetchone()
        if not row:
            return None
        state: State = "running" if running else row["state"]
        notes = msgspec.json.decode(row["notes"])
        return Progress(self.experiments.get(experiment_id), state, row["error"], notes)

    def progress(self, experiment_id: int) -> Progress:
        if found := self.find(experiment_id):
            return found
        raise NotFoundError("The playground has run no experiment with that id.")

    def scores(self, progress: Progress) -> dict[str, ScoreSummary]:
        return self.experiments.comparisons.scores(progress.experiment)

    def first_failure(self, progress: Progress) -> str | None:
        """Why the earliest failed run failed."""
        runs, experiment = self.experiments.runs, progress.experiment
        if not experiment.failed_run_count:
            return None
        # Examples go in order, so few unfinished ones can come before a failed one.
        ids = [example.id for example, _ in runs.incomplete(experiment.id, 0, 100)]
        return next((run.error for run in runs.of_examples(experiment.id, ids) if run.error), None)

    def plan(self, experiment_id: int) -> Plan:
        self.progress(experiment_id)
        with self._database.read() as db:
            query = "SELECT plan FROM playground_runs WHERE experiment_id = ?"
            return Plan(**msgspec.json.decode(db.execute(query, [experiment_id]).fetchone()[0]))

    def cancel(self, experiment_id: int) -> Progress:
        """Returns once the run has stopped. The finished runs are kept."""
        with self._lock:
            if worker := self._workers.get(experiment_id):
                worker.cancel("cancelled")
        if worker:
            worker.join()
        return self.progress(experiment_id)

    def resume(self, experiment_id: int) -> Progress:
        """Do the runs that are missing or failed, and ask a judge that failed again."""
        plan = self.plan(experiment_id)
        connections = self._connections(plan, {})
        with self._lock:
            if experiment_id not in self._workers:
                self._check_room()
                self._set_state(experiment_id, "unfinished", None)
                self._launch(self.experiments.get(experiment_id), plan, connections)
        return self.progress(experiment_id)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            workers = list(self._workers.values())
            for worker in workers:
                worker.cancel("unfinished")
        for worker in workers:
            worker.join()

    def _connections(self, plan: Plan, made: dict[str, Connection]) -> dict[str, Connection]:
        names = {plan.chat.provider, *(e.provider for e in plan.evaluators.values() if e.provider)}
        return {name: made.get(name) or self._connect(name) for name in names}

    def _check_room(self) -> None:
        if self._stopped:
            raise UnavailableError("The server is shutting down.")
        if len(self._workers) >= MAX_RUNNING:
            raise ConflictError(f"{MAX_RUNNING} runs are under way. Wait for one, or cancel it.")

    def _launch(
        self, experiment: StoredExperiment, plan: Plan, connections: dict[str, Connection]
    ) -> None:
        def finish(state: State, error: str | None) -> None:
            try:
                self._set_state(experiment.id, state, error)
            finally:
                with self._lock:
                    del self._workers[experiment.id]

        job = Job(experiment, plan, connections, self.experiments, self._export_spans)
        self._workers[experiment.id] = worker = Worker(job, finish)
        worker.start()

    def _set_state(self, experiment_id: int, state: State, error: str | None) -> None:
        with self._database.write() as db:
            query = "UPDATE playground_runs SET state = ?, error = ? WHERE experiment_id = ?"
            db.execute(query, (state, error, experiment_id))


def _with_model(evaluator: Evaluator, chat: Chat) -> Evaluator:
    if evaluator.kind != "judge":
        return evaluator.model_copy(update={"provider": None, "model": None})
    own = {"provider": evaluator.provider or chat.provider, "model": evaluator.model or chat.model}
    return evaluator.model_copy(update=own)


def _differs(saved: Chat, run: Chat) -> bool:
    return (saved.messages, saved.tools) != (run.messages, run.tools)
