"""Turns texts into vectors with a sentence-embedding model in ONNX form."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import numpy.typing as npt

from collector.errors import InvalidInputError, UnavailableError

Vectors = npt.NDArray[np.float32]
"""One row of length 1 for each text, so that a dot product is a cosine."""

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MOST_TOKENS = 128
_MOST_THREADS = 4


class Embedder:
    """Turns texts into vectors.

    Loads the model, and downloads it if need be, when it is first used.
    """

    def __init__(self, model: str) -> None:
        self.model = model
        self._embed_one: Callable[[str], Vectors] | None = None
        self._loading = threading.Lock()
        # Requests share these threads, so that together they cannot starve ingest.
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "embed")

    def embed(self, texts: Sequence[str]) -> Vectors:
        with self._loading:
            self._embed_one = self._embed_one or _load(self.model)
        # A quantized model scales its numbers for each batch, so in a batch a text's vector would
        # depend on its neighbours, and the same spans could give other topics.
        return np.stack(list(self._threads.map(self._embed_one, texts)))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


def _load(model: str) -> Callable[[str], Vectors]:
    try:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation
    except ImportError as error:
        raise InvalidInputError(
            'Topics need an extra on the server. Run pip install ".[topics]" in its clone.'
        ) from error

    tokenizer_file, weights_file = _files_of(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    try:
        tokenizer = Tokenizer.from_file(tokenizer_file).compile()
        session = onnxruntime.InferenceSession(weights_file, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no common base.
        raise InvalidInputError(f"The model {model} cannot be loaded: {error}") from error
    wanted, truncation = [item.name for item in session.get_inputs()], Truncation(_MOST_TOKENS)

    def embed_one(text: str) -> Vectors:
        tokens = tokenizer.encode(text, padding=None, truncation=truncation)
        known = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {name: np.array([known[name]], np.int64) for name in wanted}
        mean = np.atleast_2d(session.run(None, inputs)[0][0]).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), np.float32)

    return embed_one


def _files_of(model: str) -> tuple[Path, Path]:
    """The tokenizer and the weights."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _downloaded(model)
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if not (weights and (folder / _TOKENIZER).is_file()):
        raise InvalidInputError(
            f"The model {model} needs the files {_TOKENIZER} and {' or '.join(_WEIGHTS[:2])}. "
            "Set topics.model to a repository or a folder that has them."
        )
    return folder / _TOKENIZER, weights


def _downloaded(repository: str) -> Path:
    """Its folder in Hugging Face's cache. Once the files are there, no request is made."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetch(name: str) -> str:
        cached = try_to_load_from_cache(repository, name)
        return cached if isinstance(cached, str) else hf_hub_download(repository, name)

    try:
        folder = Path(fetch(_TOKENIZER)).parent
        for name in _WEIGHTS:
            try:
                fetch(name)
            except RemoteEntryNotFoundError:
                continue
            break
    except Exception as error:  # The network, the hub and the disk each have errors of their own.
        raise UnavailableError(
            f"The model {repository} is no folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the server's network, or copy the "
            "model to a folder and set topics.model to it."
        ) from error
    return folder
