"""The one chat model: messages in OpenAI's shape, and readers for every other shape."""
