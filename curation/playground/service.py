"""The playground: replay a span, save the result as a prompt, and run it over a dataset."""

import functools
from collections.abc import AsyncGenerator, Sequence

from collector.analysis.spans import get_span
from collector.errors import InvalidInputError
from collector.store.finder import SpanFinder
from curation.contract.playground import ProviderInfo, ReplayEvent, ReplayRequest
from curation.experiments.service import Experiments
from curation.models.chat import Chat
from curation.models.service import Models
from curation.playground.replay import replay_events
from curation.playground.replay_source import RecordedCall, apply_edits, recorded_call
from curation.playground.runs import DatasetRuns
from curation.playground.saved_form import as_saved, is_edited, prompt_label
from curation.playground.settings import PlaygroundSettings
from curation.prompts.examples import combine
from curation.prompts.model import StoredPromptVersion
from curation.prompts.service import Prompts
from curation.prompts.templates import TURN_VARIABLES_ON, fill, variables_turned_off


class Playground:
    def __init__(
        self,
        settings: PlaygroundSettings,
        prompts: Prompts,
        experiments: Experiments,
        finder: SpanFinder,
        models: Models,
    ) -> None:
        self._project, self._finder = settings.project, finder
        self._models = models
        self.prompts = prompts
        self.runs = DatasetRuns(prompts.database, experiments, self._models)

    def providers(self) -> list[ProviderInfo]:
        return [provider.info() for provider in self._models.providers.by_name.values()]

    def recorded_call(self, span_id: str, project: str | None = None) -> RecordedCall:
        """Naming the project makes the search quicker."""
        return recorded_call(get_span(self._finder, span_id, project), self._models.providers)

    def replay(
        self, request: ReplayRequest, prompt: StoredPromptVersion | None
    ) -> AsyncGenerator[ReplayEvent, None]:
        """Call the model on a span's chat, a prompt, or the prompt over the span's conversation.

        This blocks while it checks the call, which starts when the events are first read.
        """
        span_id = request.span_id
        source = None if span_id is None else self.recorded_call(span_id, request.project)
        template = _edited_template(request, source, prompt)
        chat, notes = _filled(template, request, source, over_span=bool(prompt))
        client = self._models.connect(chat.provider)
        call = client.prepare(chat)
        call.notes[:0] = notes
        providers = self._models.providers
        metadata = {"prompt": prompt_label(prompt, template, providers)} if prompt else {}
        if original := source.span if source else None:
            metadata |= {"replayed_span_id": original.span_id, "replayed_project": original.project}
        store_span = functools.partial(
            self._models.store_span, call, self._project, "replay", metadata, original
        )
        return replay_events(client, call, self._project, store_span)

    def save(
        self, name: str, chat: Chat, description: str | None = None, tags: Sequence[str] = ()
    ) -> StoredPromptVersion:
        """As a prompt version, with the parameters under its provider's names. Needs no key."""
        provider = self._models.providers.get(chat.provider)
        return self.prompts.save(
            name, as_saved(chat, provider), provider.api.upper(), description, dict.fromkeys(tags)
        )

    def is_edited(self, prompt: StoredPromptVersion, chat: Chat) -> bool:
        return is_edited(prompt, chat, self._models.providers)

    def stop(self) -> None:
        self.runs.stop()


def _edited_template(
    request: ReplayRequest, source: RecordedCall | None, prompt: StoredPromptVersion | None
) -> Chat:
    if prompt or not source:
        return apply_edits(prompt.chat if prompt else Chat(), request)
    if not (request.chat or request.messages or source.chat.messages):
        raise InvalidInputError(" ".join(source.details["notes"]))
    # Messages that replace a span's are a template only if they come with variables.
    style = "MUSTACHE" if request.variables and request.messages else "NONE"
    return apply_edits(source.chat.model_copy(update={"template_format": style}), request)


def _filled(
    template: Chat, request: ReplayRequest, source: RecordedCall | None, over_span: bool
) -> tuple[Chat, list[str]]:
    """The chat to send, and notes on it."""
    values = {**(source.details["variables"] if source else {}), **(request.variables or {})}
    if source and over_span and not request.chat:
        recorded = source.details["chat"]
        given = {"messages": recorded["messages"], "tools": recorded["tools"]}
        return combine(template, values | given, {})
    notes = list(source.details["notes"]) if source and not request.chat else []
    in_span = variables_turned_off(source.chat) if source else []
    for name in [name for name in variables_turned_off(template) if name not in in_span][:1]:
        notes.append(f"Variables are off, so {{{{{name}}}}} was sent as it is. {TURN_VARIABLES_ON}")
    messages = fill(template.messages, template.template_format, values)
    return template.model_copy(update={"messages": messages}), notes
