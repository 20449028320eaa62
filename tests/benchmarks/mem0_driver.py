"""Runs in mem0's own environment: `fill` stores the texts on stdin, `search` prints the seconds that each took."""

import json
import sys
import time
from pathlib import Path

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from mem0 import Memory

MODEL, NETWORK, WIDTH = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", 384
USER = "person"


def register_model():
    """The same 8-bit network as reflectd's, so that neither side has the faster model."""
    TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), WIDTH, NETWORK)


def open_memory(folder):
    store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": WIDTH}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": MODEL, "embedding_dims": WIDTH}},
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "never used"}},
            "history_db_path": str(folder / "history.db"),
        }
    )
    # Vectors only, which is its quickest search.
    memory.vector_store._bm25_encoder = False
    memory.embedding_model.dense_model = TextEmbedding(MODEL, threads=1)
    return memory


def main():
    register_model()
    match sys.argv[1:]:
        case ["fetch"]:
            TextEmbedding(MODEL)
        case ["fill", folder]:
            memory = open_memory(Path(folder))
            for text in json.load(sys.stdin):
                memory.add(text, user_id=USER, infer=False)
        case ["search", folder]:
            memory, seconds = open_memory(Path(folder)), []
            for text in json.load(sys.stdin):
                began = time.perf_counter()
                memory.search(text, filters={"user_id": USER}, top_k=3)
                seconds.append(time.perf_counter() - began)
            print(json.dumps(seconds))


if __name__ == "__main__":
    main()
