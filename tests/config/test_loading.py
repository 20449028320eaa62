import pytest

from reflectd.config.editing import update_settings
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings, parse_settings
from reflectd.config.paths import Paths
from reflectd.config.socket_path import MAX_SOCKET_PATH, socket_path


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv("REFLECTD_HOME", str(tmp_path))
    return Paths.from_environment()


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        ("[sync]\nprot = 1", "port under [sync]"),
        ("[core]\ndaily_tokens = 1", "daily_tokens under [model]"),
        ("base_strength = 40", "base_strength under [core]"),
        ("[Sync]\nmdns = false", "mdns under [sync]"),
        ("[sources]\nexclude-projects = []", "exclude_projects under [sources]"),
        ('[core]\nhub_url = "http://hub"', "reflectd invite"),
    ],
)
def test_a_stray_key_is_ignored_with_the_nearest_real_one(text, suggestion):
    [warning] = parse_settings(text, "f.toml").warnings
    assert suggestion in warning


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[sync]\nport = 70000", "sync.port cannot be 70000"),
        ('[schedule]\nenabled = "maybe"', "schedule.enabled cannot be 'maybe'"),
        ('[core]\ndecay_clock = "lunar"', "decay_clock cannot be 'lunar'"),
        ("[core]\ndecay_per_day = nan", "decay_per_day cannot be nan"),
        ('[reflection]\ngate_command = "make test"', "Give a list"),
        ('[reflection.projects.app]\nauto_merge = "often"', "reflection.projects.app.auto_merge"),
        ("sync = 1", r"Write it as a section"),
        ("[sync", "not valid TOML"),
    ],
)
def test_a_bad_value_is_refused_by_name(text, named):
    with pytest.raises(ReflectdError, match=named):
        parse_settings(text, "f.toml")


def test_quoted_numbers_and_a_single_name_for_a_list_are_understood():
    loaded = parse_settings('[sync]\nport = "5"\n[sources]\nexclude_projects = "app"\n[core]\nuseful_bonus = 5', "f")
    assert (loaded.settings.sync.port, loaded.settings.sources.exclude_projects) == (5, ("app",))
    assert loaded.policy == {"useful_bonus": 5}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(paths, encoding):
    paths.settings.write_bytes('[sync]\r\nname = "büro"\r\n'.encode(encoding))
    assert load_settings(paths).settings.sync.name == "büro"


def test_a_named_file_must_exist(paths, monkeypatch):
    monkeypatch.setenv("REFLECT_CONFIG", "/no/such.toml")
    with pytest.raises(ReflectdError, match=r"/no/such\.toml"):
        load_settings(paths)


def test_changing_a_setting_keeps_the_comments(paths):
    paths.settings.write_text("# mine\n[sync]\nport = 5 # fixed\n")
    update_settings(paths, "sources", {"exclude_projects": ["app"]})
    assert paths.settings.read_text().startswith("# mine\n[sync]\nport = 5 # fixed\n")
    assert load_settings(paths).settings.sources.exclude_projects == ("app",)


def test_a_deep_home_gets_a_short_socket_of_its_own(monkeypatch):
    found = set()
    for name in "ab":
        monkeypatch.setenv("REFLECTD_HOME", f"/{'deep/' * 30}{name}")
        found.add(socket_path())
    assert len(found) == 2
    assert all(len(path) <= MAX_SOCKET_PATH for path in found)


@pytest.mark.parametrize(
    "text",
    [
        "model.daily_calls = 5\nsync.port = 1\n",
        "model.daily_calls = 5\nsync.port = 1\nmodel.daily_tokens = 9\n[core]\n",
        "model = {daily_calls = 5}\nsync = {port = 1}",
        "[sync]\nport = 1\n[model]\ndaily_calls = 5",
        "model.daily_calls = 5\n[sync]\nport = 1",
    ],
)
def test_any_layout_of_the_file_takes_a_change(paths, text):
    paths.settings.write_text(text)
    update_settings(paths, "model", {"agent": "claude", "url": None})
    update_settings(paths, "sources", {"exclude_projects": ["app"]})
    now = load_settings(paths).settings
    assert (now.model.agent, now.model.daily_calls, now.sync.port) == ("claude", 5, 1)
    assert now.sources.exclude_projects == ("app",)


def test_a_read_only_file_is_not_replaced(paths, monkeypatch):
    paths.settings.write_text("# mine\n")
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write to anything
    with pytest.raises(ReflectdError, match="Make it writable"):
        update_settings(paths, "model", {"agent": "claude"})
    assert paths.settings.read_text() == "# mine\n"
