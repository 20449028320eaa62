"""Every local setting, with its type and default."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from reflectd.config.policy import PolicyValue

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Words = tuple[str, ...]
Depth = Literal["brief", "full"]


class Core(Struct, frozen=True):
    opencode_db: str = ""
    lessons_db: str = ""
    worker_model: str = ""
    worker_agent: str = "reflect-worker"
    exclude_agents: Words = ("reflect-worker",)
    disabled_projects: Words = ()
    rescan_interval_days: Count = 30
    rescan_quota: Count = 20
    max_sessions_per_run: Count = 0
    batch_size: Positive = 15
    transcript_max_chars: Annotated[int, Meta(ge=500)] = 12000
    run_timeout_s: Positive = 3600
    consolidate_interval_nights: Count = 7
    attribution_enabled: bool = True
    shared_enabled: bool = True
    shared_path: str = ""
    shared_pointer_path: str = ""
    embed_model: str = "minilm-l6-v2"
    embed_dim: Positive = 384
    embed_url: str = ""
    embed_model_dir: str = ""
    embed_model_repo: str = "Xenova/all-MiniLM-L6-v2"
    embed_refresh_batch: Positive = 500
    match_min_similarity: Annotated[float, Meta(ge=0, le=1)] = 0.40
    match_max_pointers: Positive = 3
    match_query_max_chars: Positive = 600
    match_shared_lift: Annotated[float, Meta(gt=0, le=10)] = 1.15
    mcp_host: str = "127.0.0.1"
    mcp_port: Port = 4010
    opencode_bin: str = "opencode"
    workdir: str = ""
    path_extra: Words = ()


class Sources(Struct, frozen=True):
    exclude_projects: Words = ()


class Schedule(Struct, frozen=True):
    enabled: bool = True
    model_hours: str = "any"


class Model(Struct, frozen=True):
    url: str = ""
    name: str = ""
    api_key_env: str = ""
    agent: Annotated[str, Meta(pattern="^(opencode|claude|codex|)$")] = ""
    daily_tokens: Count = 500_000
    daily_calls: Count = 200
    depth: Depth = "brief"
    context_tokens: Count = 0  # 0 is what the server says
    answer_tokens: Count = 0  # 0 is a share of the context
    reasoning_effort: Annotated[str, Meta(pattern="^[a-z]*$")] = ""  # servers differ in the words that they take
    agent_path: Words = ()


class Learning(Struct, frozen=True):
    ask_agent: bool = True


GuardMode = Annotated[str, Meta(pattern="^(stop|warn|off)$")]


class Guard(Struct, frozen=True):
    mode: GuardMode = "stop"


class Sync(Struct, frozen=True):
    name: str = ""  # the host name
    host: str = ""  # all addresses
    port: Port = 4012
    mdns: bool = True
    interfaces: Words = ()
    addresses: Words = ()


class Http(Struct, frozen=True):
    enabled: bool = False


class ProjectReflection(Struct, frozen=True):
    """What one project may override; None keeps the general value."""

    enabled: bool | None = None
    auto_merge: bool | None = None
    reliability_gate: bool | None = None
    gate_paths: Words | None = None
    gate_command: Words | None = None
    probe_command: Words | None = None


class Reflection(Struct, frozen=True):
    enabled: bool = True
    auto_merge: bool = False
    reliability_gate: bool = True
    gate_paths: Words = ()
    gate_command: Words = ()
    probe_command: Words = ()
    timeout_s: Positive = 900  # for a gate, and for a probe
    projects: dict[str, ProjectReflection] = {}


class Settings(Struct, frozen=True):
    core: Core = Core()
    sources: Sources = Sources()
    schedule: Schedule = Schedule()
    learning: Learning = Learning()
    guard: Guard = Guard()
    model: Model = Model()
    sync: Sync = Sync()
    http: Http = Http()
    reflection: Reflection = Reflection()

    def __post_init__(self) -> None:
        core = self.core
        if self.model.agent and core.worker_agent not in core.exclude_agents:  # or it would learn from itself
            force_setattr(self, "core", replace(core, exclude_agents=(*core.exclude_agents, core.worker_agent)))


class LoadedSettings(Struct, frozen=True):
    settings: Settings = Settings()
    file: str | None = None
    policy: dict[str, PolicyValue] = {}  # the policy keys that the file states under [core]
    warnings: Words = ()
