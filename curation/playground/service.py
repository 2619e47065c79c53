"""The playground: replay a span, save the result as a prompt, and run it over a dataset."""

import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any

from collector.errors import InvalidInputError, not_found
from collector.query.language.parse import expr
from collector.store.finder import SpanFinder, newest_first
from curation.experiments.service import Experiments
from curation.playground.call import Event
from curation.playground.connection import Connection
from curation.playground.drafts import Draft, Edits, draft_from
from curation.playground.examples import combine
from curation.playground.parameters import for_saving
from curation.playground.providers import ProviderInfo, Providers
from curation.playground.replay import replay_events
from curation.playground.runs import Runs
from curation.playground.settings import PlaygroundSettings
from curation.playground.tracing import ExportSpans, export_request
from curation.prompts.chat import Chat
from curation.prompts.service import Prompts, Version
from curation.prompts.templates import fill


class Playground:
    def __init__(
        self,
        settings: PlaygroundSettings,
        prompts: Prompts,
        experiments: Experiments,
        finder: SpanFinder,
        export_spans: ExportSpans,
    ) -> None:
        self._settings = settings
        self._providers = Providers(settings)
        self._finder = finder
        self._export_spans = export_spans
        self.prompts = prompts
        self.runs = Runs(prompts.database, experiments, self._connect, export_spans)

    def providers(self) -> list[ProviderInfo]:
        return [provider.info() for provider in self._providers.by_name.values()]

    def draft(self, span_id: str, project: str | None = None) -> Draft:
        """Naming the project makes the search quicker."""
        if re.fullmatch(r"[0-9a-fA-F]{16}", span_id):
            where = expr("span_id == wanted", wanted=span_id.lower())
            for span in self._finder.spans(project, where, newest_first(), limit=1):
                return draft_from(span, self._providers)
        raise not_found("span", span_id)

    def replay(
        self,
        edits: Edits,
        draft: Draft | None = None,
        prompt: Version | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Call the model on a span's chat, a prompt, or the prompt over the span's conversation.

        This blocks while it checks the call, which starts when the events are first read.
        """
        chat, notes = _chat_to_replay(edits, draft, prompt, variables or {})
        connection = self._connect(chat.provider)
        call = connection.prepare(chat)
        call.notes[:0] = notes
        project, original = self._settings.project, draft.span if draft else None
        metadata = {"prompt": prompt.label} if prompt else {}
        if original:
            metadata |= {"replayed_span_id": original.span_id, "replayed_project": original.project}

        def store_span() -> None:
            self._export_spans(export_request(call, project, "replay", metadata, original))

        return replay_events(connection, call, project, store_span)

    def save(
        self, name: str, chat: Chat, description: str | None = None, tags: Sequence[str] = ()
    ) -> Version:
        """As a prompt version, with the parameters under its provider's names. Needs no key."""
        provider = self._providers.get(chat.provider)
        update = {"provider": provider.name, "parameters": for_saving(chat.parameters, provider)}
        saved = chat.model_copy(update=update, deep=True)
        for message in saved.messages:
            if message.instructs and provider.api == "anthropic":
                message.role = "system"  # It has no developer role.
        return self.prompts.save(
            name, saved, provider.api.upper(), description, dict.fromkeys(tags)
        )

    def stop(self) -> None:
        self.runs.stop()

    def _connect(self, provider: str) -> Connection:
        return Connection(self._providers.get(provider), self._settings)


def _chat_to_replay(
    edits: Edits, draft: Draft | None, prompt: Version | None, variables: Mapping[str, Any]
) -> tuple[Chat, list[str]]:
    if draft and not edits.chat and not edits.messages and not draft.chat.messages and not prompt:
        raise InvalidInputError(" ".join(draft.notes))
    values = {**(draft.variables if draft else {}), **variables}
    if draft and prompt and not edits.chat:
        recorded = {key: draft.chat.plain()[key] for key in ("messages", "tools")}
        return combine(edits.applied_to(prompt.chat), values | recorded, {})
    base = prompt.chat if prompt else draft.chat if draft else Chat()
    if variables and edits.messages and not prompt:
        base = base.model_copy(update={"template_format": "MUSTACHE"})
    chat = edits.applied_to(base)
    filled = chat.model_copy(update={"messages": fill(chat.messages, chat.template_format, values)})
    return filled, draft.notes if draft and not edits.chat else []
