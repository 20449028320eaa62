"""The tokens of the optional port, as NAME=value lines in a file."""

from pathlib import Path

from reflectd.config.files import write_atomically

READ_TOKEN, WRITE_TOKEN = TOKENS = ("REFLECT_MCP_TOKEN", "REFLECT_MCP_WORKER_TOKEN")


def stored_tokens(file: Path) -> dict[str, str]:
    lines = file.read_text().splitlines() if file.exists() else []
    return {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines) if name.strip()}


def store_tokens(file: Path, tokens: dict[str, str]) -> None:
    lines = (f"{name}={value}\n" for name, value in (stored_tokens(file) | tokens).items())
    write_atomically(file, "".join(lines).encode(), mode=0o600)
