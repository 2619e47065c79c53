"""Dataset runs in the background: starting, watching, cancelling and resuming them."""

import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from collector.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from collector.model.json_text import as_text
from curation.contract.playground import DatasetRunRequest, Evaluator, RunState, RunStatus
from curation.database import Database
from curation.datasets.examples import ExampleSelection
from curation.datasets.model import REVIEWED, Ref, Version
from curation.evaluators.matching import named
from curation.experiments.model import StoredExperiment
from curation.experiments.service import Experiments
from curation.models.chat import Chat
from curation.models.client import ModelClient
from curation.models.service import Models
from curation.playground.job import RunJob
from curation.playground.plan import RunPlan
from curation.playground.replay_source import apply_edits
from curation.playground.saved_form import is_edited, prompt_label
from curation.playground.worker import RunWorker
from curation.prompts.model import StoredPromptVersion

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
class RunProgress:
    experiment: StoredExperiment
    """It has the counts of runs."""
    status: RunStatus


class DatasetRuns:
    def __init__(self, database: Database, experiments: Experiments, models: Models) -> None:
        database.create_tables(_TABLE)
        self._database, self._models = database, models
        self.experiments = experiments
        self._lock = threading.RLock()
        self._workers: dict[int, RunWorker] = {}
        self._stopped = False

    def start(
        self,
        dataset: Ref,
        version: Ref | None,
        prompt: StoredPromptVersion | None,
        options: DatasetRunRequest,
    ) -> RunProgress:
        """Check everything, make the experiment, and return while it runs."""
        datasets, providers = self.experiments.datasets, self._models.providers
        pinned = datasets.version(datasets.get(dataset).id, version)
        self._check_examples(pinned, options.splits)
        chat = apply_edits(prompt.chat if prompt else Chat(), options)
        client = self._models.connect(chat.provider)
        chat = chat.model_copy(update={"provider": client.provider.name})
        plan = RunPlan(
            chat=chat,
            prompt=prompt_label(prompt, chat, providers) if prompt else None,
            variables=options.variables,
            evaluators={n: _with_model(e, chat) for n, e in named(options.evaluators).items()},
            concurrency=options.concurrency,
        )
        clients = self._clients(plan, {chat.provider: client})
        chunks = datasets.examples.stream(pinned, ExampleSelection(options.splits))
        notes = plan.check(itertools.chain.from_iterable(chunks), client)
        about = chat.model_dump(include={"provider", "model", "parameters"})
        if prompt:
            about |= {"prompt": prompt.label, "prompt_edited": is_edited(prompt, chat, providers)}
        with self._lock:
            self._check_room()
            with self._database.write() as db:
                experiment = self.experiments.create(
                    pinned.dataset_id,
                    version=pinned.id,
                    name=options.name,
                    description=options.description
                    or " on ".join(filter(None, (plan.prompt, chat.model))),
                    metadata={**options.metadata, **about},
                    splits=options.splits,
                    repetitions=options.repetitions,
                )
                db.execute(
                    "INSERT INTO playground_runs VALUES (?, 'unfinished', NULL, ?, ?)",
                    (experiment.id, as_text(notes), as_text(plan.model_dump())),
                )
            self._launch(experiment, plan, clients)
        return self.progress(experiment.id)

    def find(self, experiment_id: int) -> RunProgress | None:
        """None for an experiment that the playground did not run."""
        # Asked first: a worker stores its last state before it leaves the list.
        running = experiment_id in self._workers
        with self._database.read() as db:
            query = "SELECT state, error, notes FROM playground_runs WHERE experiment_id = ?"
            row = db.execute(query, [experiment_id]).fetchone()
        if not row:
            return None
        experiment, notes = self.experiments.get(experiment_id), msgspec.json.decode(row["notes"])
        status = RunStatus(
            state="running", error=None, notes=notes, scores=None, first_failure=None
        )
        if not running:  # Summing up reads every run, which would make each poll slower.
            status.update({"state": row["state"], "error": row["error"]})
            self._sum_up(experiment, status)
        return RunProgress(experiment, status)

    def progress(self, experiment_id: int) -> RunProgress:
        if found := self.find(experiment_id):
            return found
        raise NotFoundError("The playground has run no experiment with that id.")

    def plan(self, experiment_id: int) -> RunPlan:
        self.progress(experiment_id)
        with self._database.read() as db:
            query = "SELECT plan FROM playground_runs WHERE experiment_id = ?"
            return RunPlan(**msgspec.json.decode(db.execute(query, [experiment_id]).fetchone()[0]))

    def cancel(self, experiment_id: int) -> RunProgress:
        """Returns once the run has stopped. The finished runs are kept."""
        with self._lock:
            if worker := self._workers.get(experiment_id):
                worker.cancel("cancelled")
        if worker:
            worker.join()
        return self.progress(experiment_id)

    def resume(self, experiment_id: int) -> RunProgress:
        """Do the runs that are missing or failed, and ask again for missing scores."""
        plan = self.plan(experiment_id)
        clients = self._clients(plan, {})
        with self._lock:
            if experiment_id not in self._workers:
                self._check_room()
                self._set_state(experiment_id, "unfinished", None)
                self._launch(self.experiments.get(experiment_id), plan, clients)
        return self.progress(experiment_id)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            workers = list(self._workers.values())
            for worker in workers:
                worker.cancel("unfinished")
        for worker in workers:
            worker.join()

    def _sum_up(self, experiment: StoredExperiment, status: RunStatus) -> None:
        """A run that tried every example is completed only if it has results to show for it."""
        runs = self.experiments.runs
        status["scores"] = scores = self.experiments.comparisons.scores(experiment)
        status["first_failure"] = first = runs.first_error(experiment.id)
        total = experiment.successful_run_count
        for note, count in runs.note_counts(experiment.id).items():
            status["notes"].append(f"{count:,} of {total:,} runs: {note}")
        missing = sum(summary["evaluator_errors"] for summary in scores.values())
        if status["state"] == "completed" and experiment.failed_run_count and not total:
            status.update({"state": "failed", "error": f"Every run failed. The first: {first}"})
        elif status["state"] == "completed" and missing:
            cause = runs.first_error(experiment.id, of_tasks=False)
            scores_are = "1 score is" if missing == 1 else f"{missing:,} scores are"
            error = f"{scores_are} missing, because an evaluator crashed: {cause}"
            status.update({"state": "unfinished", "error": error})

    def _check_examples(self, version: Version, splits: Sequence[str]) -> None:
        examples = self.experiments.datasets.examples
        examples.check_splits(version, splits)
        if examples.count(version, ExampleSelection(splits)):
            return
        if waiting := examples.count(version, ExampleSelection(set(splits) - {REVIEWED})):
            raise InvalidInputError(
                f"Every example awaits review ({waiting:,}), and this run leaves those out. Review "
                "them first, or include them and use an evaluator that needs no expected output."
            )
        raise InvalidInputError("There are no examples to run.")

    def _clients(self, plan: RunPlan, made: dict[str, ModelClient]) -> dict[str, ModelClient]:
        names = {plan.chat.provider, *(e.provider for e in plan.evaluators.values() if e.provider)}
        return {name: made.get(name) or self._models.connect(name) for name in names}

    def _check_room(self) -> None:
        if self._stopped:
            raise UnavailableError("The server is shutting down.")
        if len(self._workers) >= MAX_RUNNING:
            raise ConflictError(f"{MAX_RUNNING} runs are under way. Wait for one, or cancel it.")

    def _launch(
        self, experiment: StoredExperiment, plan: RunPlan, clients: dict[str, ModelClient]
    ) -> None:
        def finish(state: RunState, error: str | None) -> None:
            try:
                self._set_state(experiment.id, state, error)
            finally:
                with self._lock:
                    del self._workers[experiment.id]

        job = RunJob(experiment, plan, clients, self.experiments, self._models)
        self._workers[experiment.id] = worker = RunWorker(job, finish)
        worker.start()

    def _set_state(self, experiment_id: int, state: RunState, error: str | None) -> None:
        with self._database.write() as db:
            query = "UPDATE playground_runs SET state = ?, error = ? WHERE experiment_id = ?"
            db.execute(query, (state, error, experiment_id))


def _with_model(evaluator: Evaluator, chat: Chat) -> Evaluator:
    if evaluator.kind != "judge":
        return evaluator.model_copy(update={"provider": None, "model": None})
    own = {"provider": evaluator.provider or chat.provider, "model": evaluator.model or chat.model}
    return evaluator.model_copy(update=own)
