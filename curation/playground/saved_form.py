"""The form in which a chat is saved as a prompt, and whether a chat still is that prompt."""

from contextlib import suppress

from collector.errors import InvalidInputError
from curation.models.chat import Chat
from curation.models.parameters import edited, for_saving
from curation.models.providers import Provider, Providers
from curation.prompts.model import StoredPromptVersion


def as_saved(chat: Chat, provider: Provider) -> Chat:
    """With the parameters and roles under the provider's names."""
    update = {"provider": provider.name, "parameters": for_saving(chat.parameters, provider)}
    saved = chat.model_copy(update=update, deep=True)
    for message in saved.messages:
        if message.instructs and provider.api == "anthropic":
            message.role = "system"  # It has no developer role.
    return saved


def is_edited(prompt: StoredPromptVersion, chat: Chat, providers: Providers) -> bool:
    """What saving would respell is no edit. Nor is another provider or model: a run names those."""
    chats = [prompt.chat, chat]
    with suppress(InvalidInputError):  # The server may lack the provider, or that a parameter.
        chats = [as_saved(each, providers.get(prompt.chat.provider)) for each in chats]
    old, new = ((c.messages, c.tools, c.template_format, edited(c.parameters, {})) for c in chats)
    return old != new


def prompt_label(prompt: StoredPromptVersion, chat: Chat, providers: Providers) -> str:
    return f"{prompt.label} (edited)" if is_edited(prompt, chat, providers) else prompt.label
