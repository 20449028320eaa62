"""A scripted model that answers as Ollama 0.24 does. tests/live/llm/test_ollama.py runs the real one."""

from tests.support.scripted_model import Response, ScriptedModel

CLOUD = {"gpt-oss:120b-cloud": "https://ollama.com:443", "renamed:latest": "https://ollama.com:443"}


def completion(message, finish="stop", **usage):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    return Response(200, {"object": "chat.completion", "choices": [choice], "usage": usage})


class Ollama(ScriptedModel):
    def __init__(self, *replies, local=("qwen3:latest",), context=4096, **options):
        names = [*CLOUD, *local]
        super().__init__(*replies, names=names, **options)
        self.context = context
        self.loaded = []
        self.settings["name"] = "qwen3"
        tags = [
            {"name": name, "model": name} | ({"remote_host": CLOUD[name]} if name in CLOUD else {}) for name in names
        ]
        self.pages |= {
            "/api/tags": {"models": tags},
            "/api/ps": lambda request: {"models": self.loaded},
            "/api/generate": self._load,
        }

    def _load(self, request):
        assert "prompt" not in request.body
        name = request.body["model"]
        self.loaded = [{"name": name if ":" in name else f"{name}:latest", "context_length": self.context}]
        return {"model": name, "response": "", "done": True, "done_reason": "load"}
