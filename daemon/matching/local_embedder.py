"""A sentence-embedding model in ONNX form, run in this process."""

import asyncio
import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import Tokenizer

from reflectd.config.embedding import find_bundle
from reflectd.config.errors import ReflectdError
from reflectd.daemon.matching.embedder import Floats
from reflectd.daemon.runtime.pacing import release_free_memory

# Memory grows with the square of this. The rest of a long lesson is in its other passages.
MAX_TOKENS = 128
# A smaller vocabulary spells out other scripts letter by letter, and finds all such texts alike.
MULTILINGUAL_VOCABULARY = 100_000
LAST_LATIN_LETTER = "\u024f"
HANDOVER_S = 0.001
_FATAL_ONLY = 4
_REMEDY = "Run `reflectd embed fetch --force`."


class LocalEmbedder:
    deadline_s = 2.0

    def __init__(self, directory: Path, model: str, max_tokens: int = MAX_TOKENS) -> None:
        bundle = find_bundle(directory)
        if bundle is None:
            raise ReflectdError(f"There is no embedding model in {directory}. {_REMEDY}")
        try:
            self._tokenizer = Tokenizer.from_file(str(bundle.tokenizer))
            self._session = onnxruntime.InferenceSession(bundle.network, _options(), ["CPUExecutionProvider"])
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(max_tokens)
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._vector("a trial")
        except Exception as error:  # both libraries raise plain ones
            raise ReflectdError(f"Cannot load the embedding model in {directory}: {error} {_REMEDY}") from error
        with bundle.network.open("rb") as file:
            self.name = f"{model} {hashlib.file_digest(file, 'sha256').hexdigest()}"
        self._is_multilingual = self._tokenizer.get_vocab_size(False) >= MULTILINGUAL_VOCABULARY
        release_free_memory()
        self._lanes = {urgent: ThreadPoolExecutor(1, "embed") for urgent in (True, False)}

    def reads(self, text: str) -> bool:
        if self._is_multilingual or text.isascii():
            return True
        letters = [each for each in text if each.isalpha()]
        return 2 * sum(each <= LAST_LATIN_LETTER for each in letters) >= len(letters)

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> asyncio.Future[Floats]:
        running = threading.Event()
        work = asyncio.get_running_loop().run_in_executor(self._lanes[urgent], self._vectors, texts, running.set)
        if urgent:
            # The thread needs the interpreter's lock until the model runs, and a busy caller would keep it waiting.
            running.wait(HANDOVER_S)
        return work

    async def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(wait=False)

    def _vectors(self, texts: Sequence[str], on_run: Callable[[], None]) -> Floats:
        # One at a time: no padding to pay for, and a quantised model's answer does not depend on the batch.
        return np.array([self._vector(text, on_run) for text in texts], np.float32)

    def _vector(self, text: str, on_run: Callable[[], None] = lambda: None) -> Floats:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        on_run()
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        pooled: Floats = output.mean(axis=0) if output.ndim == 2 else output
        return pooled


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    # Further threads would spin while idle, and an arena would keep the memory of the longest text.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = _FATAL_ONLY
    return options
