"""Gives the vectors of spans' questions, from the cache or else from the model."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from collector.errors import UnavailableError
from curation.contract.topics import EmbeddingProgress
from curation.topics.cache import TextOrigin, VectorCache
from curation.topics.embedder import Embedder, Vectors

MOST_CHARACTERS = 1000
_TEXTS_A_STEP = 500
_ID = re.compile(r"\b(?=(?:[^\W\d]*\d){3})\w+")


def embedded_text(question: str) -> str:
    """What the model is shown. Ids say nothing of meaning, and would make every text distinct."""
    return _ID.sub("…", " ".join(question[:MOST_CHARACTERS].split()))


class QuestionVectors:
    """Gives the vectors of questions, from the cache or else from the model.

    Texts come with the span that each was read from.
    """

    def __init__(self, embedder: Embedder, cache: VectorCache) -> None:
        self.embedder, self.cache = embedder, cache

    def of(self, texts: Mapping[str, TextOrigin]) -> Vectors:
        """A row for each text, in their order."""
        found: dict[str, bytes] = {}
        for _ in self.fill(texts, found):
            pass
        joined = np.frombuffer(b"".join(found[text] for text in texts), np.float16)
        return joined.reshape(len(texts), -1).astype(np.float32)

    def fill(
        self, texts: Mapping[str, TextOrigin], found: dict[str, bytes]
    ) -> Iterator[EmbeddingProgress]:
        """Puts each text's vector in `found`, a step at a time. Finished steps stay cached."""
        digests = {text: self._digest(text) for text in texts}
        cached = self.cache.get(digests.values())
        found |= {text: cached[digest] for text, digest in digests.items() if digest in cached}
        missing = [text for text in texts if text not in found]
        yield {"done": len(found), "total": len(texts)}
        for start in range(0, len(missing), _TEXTS_A_STEP):
            step = missing[start : start + _TEXTS_A_STEP]
            vectors = self.embedder.embed(step).astype(np.float16)
            found.update(zip(step, map(bytes, vectors), strict=True))
            with suppress(UnavailableError):  # A full disk costs only the time saved.
                self.cache.put({digests[text]: (texts[text], found[text]) for text in step})
            yield {"done": len(found), "total": len(texts)}

    def _digest(self, text: str) -> str:
        return hashlib.blake2b(text.encode(), digest_size=16, key=self._model_mark).hexdigest()

    @cached_property
    def _model_mark(self) -> bytes:
        """Changes with the model's answers, even where other files take its name."""
        return hashlib.sha256(self.embedder.embed(["Where is my order?"]).tobytes()).digest()
