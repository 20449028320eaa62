"""The context that a model should have. `setup model` and the daemon give the same advice."""

ADVISED_CONTEXT_TOKENS = 8192
LONGER_CONTEXT = (
    f"Give it a context of {ADVISED_CONTEXT_TOKENS:,} tokens or more (OLLAMA_CONTEXT_LENGTH for Ollama, "
    "--ctx-size for llama.cpp, Context Length in LM Studio), and check model.context_tokens."
)
