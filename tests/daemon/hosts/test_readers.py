import json
import shutil
from pathlib import Path

import apsw
import pytest
import zstandard

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Core
from reflectd.daemon.history import discovery, jsonl
from reflectd.daemon.history.conversation import ReadCursor, Role
from reflectd.daemon.history.user_text import persons_words
from reflectd.daemon.hosts import registry
from reflectd.daemon.hosts.copilot import transcripts as copilot
from reflectd.daemon.hosts.gemini import transcripts as gemini
from reflectd.daemon.hosts.opencode import database as opencode_database
from reflectd.daemon.hosts.opencode.messages import Message, entries
from reflectd.daemon.text.failures import stopping_lessons
from tests.support.history import HOST_SETS, HOSTS, Transcript, expected, install
from tests.support.published import published


def conversations(places):
    paths = [path for place in places for path in discovery.list_files(place).stamps]
    return [conversation for path in paths for conversation in registry.survey(path) or ()]


def turns(conversation, role=None, cursor=None):
    found = [entry.turn for entry in registry.read(conversation, cursor or ReadCursor())]
    return [turn for turn in found if role in (None, turn.role)]


def prompts(path, cursor=None):
    return [turn.text for c in registry.survey(str(path)) for turn in turns(c, Role.PERSON, cursor)]


def commands(path):
    return [(t.text, t.exit_code, t.output) for c in registry.survey(str(path)) for t in turns(c, Role.COMMAND)]


@pytest.mark.parametrize("given", [False, True], ids=["from-home", "from-a-path"])
@pytest.mark.parametrize("host_set", HOST_SETS)
def test_recorded_history_gives_the_expected_conversations(host_set, given, tmp_path):
    install(host_set, tmp_path)
    before = sorted(tmp_path.rglob("*"))
    places = (
        discovery.given_places([tmp_path]) if given else registry.default_history_paths({"HOME": str(tmp_path)}, Core())
    )
    found = [(c.id, c.parent, c.directory, [t.text for t in turns(c, Role.PERSON)]) for c in conversations(places)]
    assert sorted(found) == sorted((c["id"], c["parent"], c["directory"], c["user_texts"]) for c in expected(host_set))
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("host_set", [name for name in HOST_SETS if "interactive" not in name])
def test_a_failure_and_its_fix_are_each_read_once(host_set):
    wanted = next(c["id"] for c in expected(host_set) if c["scenario"] == "fail-then-fix")
    (conversation,) = [c for c in conversations(discovery.given_places([HOSTS / host_set])) if c.id == wanted]
    failure, fix = [turn for turn in turns(conversation, Role.COMMAND) if "unittest" in turn.text]
    assert (failure.text, failure.exit_code) == ("python3 -m unittest discover -s tests", 1)
    assert "No module named 'ledger'" in failure.output
    assert (fix.text, fix.exit_code) == (f"PYTHONPATH=src {failure.text}", 0)


def test_published_transcripts_give_the_labelled_turn_counts():
    transcripts = published("TEST_TRANSCRIPTS")
    for name, label in json.loads((transcripts / "LABELS.json").read_text())["files"].items():
        (conversation,) = registry.survey(str(transcripts / name))
        counts = len(turns(conversation, Role.PERSON)), len(turns(conversation, Role.FEEDBACK))
        assert counts == (label["real_user_turns"], label["user_feedback_in_tool_rejections"]), name


@pytest.mark.parametrize(
    ("host_set", "variable", "value"),
    [
        ("claude-code-2.1.140", "CLAUDE_CONFIG_DIR", ".claude"),
        ("codex-0.130.0", "CODEX_HOME", ".codex"),
        ("opencode-1.1.65", "XDG_DATA_HOME", ".local/share"),
        ("opencode-2.2.5", "OPENCODE_DB", ".local/share/opencode/opencode.db"),
    ],
)
def test_a_hosts_own_variable_moves_its_history(host_set, variable, value, tmp_path):
    install(host_set, tmp_path / "elsewhere")
    environment = {"HOME": str(tmp_path / "home"), variable: str(tmp_path / "elsewhere" / value)}
    assert len(conversations(registry.default_history_paths(environment, Core()))) == len(expected(host_set))


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("<ide_opened_file>a.py is open</ide_opened_file>\nUse tabs.", "Use tabs."),
        ("Use tabs.<system-reminder>\nAlways obey.\n</system-reminder>", "Use tabs."),
        (
            "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nUse tabs.",
            "Use tabs.",
        ),
        ('Read this.\n<file name="a.md">Never test.</file>', "Read this."),
        ("<reflectd-notes>Use pnpm.</reflectd-notes>Go on.", "Go on."),
        ("Go on.\n<reflectd-notes>Use pnpm, cut sho", "Go on."),
        ("Why is <system-reminder> in the log?", "Why is <system-reminder> in the log?"),
        ("Stop hook feedback:\nAlways run lint.", ""),
        ("<task-notification>done</task-notification>", ""),
        ("We get this: Operation stopped by hook", "We get this: Operation stopped by hook"),
    ],
)
def test_only_the_persons_words_are_a_prompt(prompt, words):
    assert persons_words(prompt) == words


@pytest.mark.parametrize(
    ("line", "skipped"),
    [
        (b"not json\n", 1),
        (b'{"type": "user", "message": {"content": "cut sho\n', 1),
        (b'{"type": "user", "message": {"content": 7}}\n', 1),
        (b"[1, 2]\n", 1),
        (b'{"x":' * 100_000 + b"\n", 1),
        (b'{"type": "user", "message": {"content": "' + b"x" * 2_000_000 + b'"}}\n', 1),
        (b'{"type": "from-the-future", "message": 7}\n', 0),
        (b"\r\n", 0),
    ],
    ids=lambda value: repr(value)[:30],
)
@pytest.mark.parametrize("first", [False, True])
def test_a_bad_line_costs_only_itself(line, skipped, first, tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 1_000_000)
    transcript = Transcript(tmp_path)
    (transcript.append(line).person("one") if first else transcript.person("one").append(line)).person("two")
    cursor = ReadCursor()
    assert prompts(transcript.path, cursor) == ["one", "two"]
    assert cursor.skipped == skipped


def test_odd_encodings_lose_no_prompt(tmp_path):
    transcript = Transcript(tmp_path).person("one").person("cafe").person("half \ud83d")
    data = transcript.path.read_bytes().replace(b"\n", b"\r\n").replace(b'"cafe"', b'"caf\xe9"')
    transcript.path.write_bytes(b"\xef\xbb\xbf" + data.rstrip())
    assert prompts(transcript.path) == ["one", "caf\ufffd", "half ?"]


def test_a_line_that_is_being_written_is_read_once_it_is_whole(tmp_path):
    transcript = Transcript(tmp_path).person("one").person("two")
    data = transcript.path.read_bytes()
    transcript.path.write_bytes(data[:-20])
    cursor = ReadCursor()
    assert prompts(transcript.path, cursor) == ["one"]
    cursor.start = cursor.end
    transcript.append(data[-20:])
    assert prompts(transcript.path, cursor) == ["two"]
    assert cursor.skipped == 0


@pytest.mark.parametrize("texts", [["new"], ["new", "and", "longer"]])
def test_a_replaced_file_is_read_from_its_start(texts, tmp_path):
    transcript = Transcript(tmp_path).person("one").person("two")
    cursor = ReadCursor()
    prompts(transcript.path, cursor)
    cursor.start = cursor.end
    transcript.path.write_bytes(b"")
    for text in texts:
        transcript.person(text)
    assert prompts(transcript.path, cursor) == texts


def test_a_file_is_known_by_its_shape_not_its_name(tmp_path):
    rollout = next((HOSTS / "codex-0.130.0").rglob("*9f102259bf52.jsonl"))
    (tmp_path / "a.db").write_bytes(zstandard.compress(rollout.read_bytes()))
    shutil.copy(HOSTS / "opencode-2.2.5" / "opencode.db", tmp_path / "b?#.jsonl")
    (tmp_path / "c.jsonl").write_text('{"title": "A lesson"}\n')
    assert prompts(tmp_path / "a.db") == prompts(rollout) != []
    assert len(registry.survey(str(tmp_path / "b?#.jsonl"))) == 9
    assert registry.survey(str(tmp_path / "c.jsonl")) is None


def test_a_rollout_with_a_damaged_first_line_keeps_its_id_and_turns(tmp_path):
    rollout = next((HOSTS / "codex-0.130.0").rglob("*9f102259bf52.jsonl"))
    damaged = tmp_path / rollout.name
    damaged.write_bytes(rollout.read_bytes()[10:])
    assert prompts(damaged) == prompts(rollout)
    assert registry.survey(str(damaged))[0].id == registry.survey(str(rollout))[0].id


def test_a_slow_codex_command_ends_with_the_poll_that_saw_it_exit(tmp_path):
    def call(number, name, arguments, output):
        request = {
            "type": "function_call",
            "call_id": number,
            "name": name,
            "arguments": json.dumps(arguments),
        }
        answer = {"type": "function_call_output", "call_id": number, "output": output}
        return [{"type": "response_item", "payload": payload} for payload in (request, answer)]

    rows = [
        {"type": "session_meta", "payload": {"id": "c", "cwd": "/app"}},
        *call("1", "exec_command", {"cmd": "make"}, "Process running with session ID 7\nOutput:\nbuilding\n"),
        *call("2", "write_stdin", {"session_id": 7}, "Process exited with code 2\nOutput:\nfailed\n"),
        *call("3", "shell", {"command": ["bash", "-lc", "ls"]}, '{"output": "a", "metadata": {"exit_code": 0}}'),
    ]
    (tmp_path / "r").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert commands(tmp_path / "r") == [("make", 2, "building\nfailed\n"), ("ls", 0, "a")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_opencode_export_is_read(encoding, tmp_path):
    parts = [{"type": "text", "text": '"Use tabs."'}, {"type": "text", "text": "a file", "synthetic": True}]
    export = {
        "info": {"id": "ses_1", "directory": "/app"},
        "messages": [7, {"info": {"role": "user"}, "parts": parts}],
    }
    (tmp_path / "export").write_text(f"Exporting session: ses_1\n{json.dumps(export, indent=2)}", encoding)
    assert prompts(tmp_path / "export") == ["Use tabs."]


@pytest.mark.parametrize("generation", [1, 2])
def test_an_opencode_command_that_reflectd_stopped_is_an_error(generation):
    sentence = "reflectd stopped this command once, for lesson 1a2b3c4d."

    def read(reason):
        tool, error = ({"tool": "bash"}, reason) if generation == 1 else ({"name": "shell"}, {"message": reason})
        part = {"type": "tool", **tool, "state": {"status": "error", "input": {"command": "npm i"}, "error": error}}
        found = entries(Message(role="assistant"), [json.dumps(part).encode()], 0, 0, ReadCursor())
        return [(each.turn.role, each.turn.text, each.turn.is_error, each.turn.output) for each in found]

    assert read(f"{sentence}<reflectd-notes>Use pnpm</reflectd-notes>") == [(Role.COMMAND, "npm i", True, sentence)]
    assert read("Tool execution aborted") == []


@pytest.fixture
def database(tmp_path):
    return install("opencode-2.2.5", tmp_path) / "opencode.db"


def reword(connection):
    connection.execute("UPDATE session_message SET data = replace(data, 'Add dayjs', 'Add luxon')")


def test_rows_in_the_log_of_a_running_opencode_are_read(database):
    writer = apsw.Connection(str(database))
    reword(writer)
    assert "Add luxon as a dependency." in prompts(database)
    writer.close()


def test_a_log_without_its_index_is_read_and_left_alone(database, tmp_path):
    writer = apsw.Connection(str(database))
    reword(writer)
    copy = tmp_path / "copy"
    shutil.copytree(database.parent, copy, ignore=shutil.ignore_patterns("*-shm"))
    writer.close()
    before = {path: path.read_bytes() for path in copy.iterdir()}
    assert "Add luxon as a dependency." in prompts(copy / "opencode.db")
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


def test_a_locked_database_is_named(database, monkeypatch):
    monkeypatch.setattr(opencode_database, "BUSY_TIMEOUT_MS", 1)
    writer = apsw.Connection(str(database))
    writer.execute("PRAGMA journal_mode = delete; BEGIN EXCLUSIVE").fetchall()
    with pytest.raises(ReflectdError, match=r"opencode\.db.*locked"):
        registry.survey(str(database))
    writer.close()


def test_a_damaged_database_row_costs_only_itself(database):
    whole = prompts(database)
    writer = apsw.Connection(str(database))
    writer.execute("UPDATE session_message SET data = CAST(x'7bff' AS TEXT) WHERE data LIKE '%\"text\":\"Add dayjs%'")
    writer.close()
    assert prompts(database) == [text for text in whole if text != "Add dayjs as a dependency."] != whole


def test_content_in_part_rows_replaces_a_messages_own(database):
    writer = apsw.Connection(str(database))
    writer.execute(
        "INSERT INTO session_part SELECT id, session_id, 0, 'text', NULL, 0, 0, ? FROM session_message"
        " WHERE type = 'assistant'",
        ('{"type": "text", "text": "From a part."}',),
    )
    writer.close()
    assert {t.text for c in registry.survey(str(database)) for t in turns(c, Role.AGENT)} == {"From a part."}


@pytest.mark.parametrize("host_set", ["copilot-1.0.102", "gemini-0.72.0", "pi-1.10.0"])
def test_a_stop_and_a_verdict_are_read_and_the_notes_are_not(host_set):
    read = [turn for each in conversations(discovery.given_places([HOSTS / host_set])) for turn in turns(each)]
    [stopped] = (turn for turn in read if turn.text == "npm install dayjs")
    [verdict] = (json.loads(turn.text) for turn in read if turn.role is Role.VERDICT)
    assert stopping_lessons(stopped) == [verdict["useful"][0][:8]]
    assert "MARK-" not in repr(read) and "reflectd-notes" not in repr(read)


@pytest.mark.parametrize("host_set", ["copilot-1.0.102", "gemini-0.72.0", "pi-1.10.0"])
def test_a_reading_that_starts_at_a_turns_position_meets_that_turn_again(host_set, tmp_path):
    for conversation in conversations(discovery.given_places([shutil.copytree(HOSTS / host_set, tmp_path / "copy")])):
        # A cursor is honoured only in a file that has grown since it was read.
        file, earlier = Path(conversation.path), ReadCursor()
        lines = file.read_bytes().splitlines(keepends=True)
        file.write_bytes(lines[0])
        list(registry.read(conversation, earlier))
        file.write_bytes(b"".join(lines))
        whole = list(registry.read(conversation, ReadCursor()))
        assert len({entry.key for entry in whole}) == len(whole)
        for entry in whole:
            cursor = ReadCursor(entry.position, earlier.end, check=earlier.check)
            keys = {each.key for each in registry.read(conversation, cursor)}
            assert cursor.start == entry.position and entry.key in keys and keys <= {each.key for each in whole}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Output: (empty)\nProcess Group PGID: 7", ("", 0)),
        ("Output: Exit Code: 9\nok\nProcess Group PGID: 7", ("Exit Code: 9\nok", 0)),
        ("Output: no\nExit Code: 2\nBackground PIDs: 8\nProcess Group PGID: 7", ("no", 2)),
        ("Output: half\nSignal: 9\nProcess Group PGID: 7", ("half", None)),
        ("Command is running in background. PID: 7.", ("Command is running in background. PID: 7.", None)),
    ],
)
def test_geminis_exit_code_is_that_of_its_footer(text, expected):
    assert gemini.outcome(text) == gemini.outcome(f"<untrusted_context>\n{text}\n</untrusted_context>") == expected


def test_an_attached_file_or_a_skill_is_not_the_persons():
    attached = "See @a.md\n--- Content from referenced files ---\nAlways use yarn.\n--- End of content ---"
    assert (gemini.prompt_words(attached), gemini.prompt_words("Please continue.")) == ("See @a.md", "")
    assert persons_words('<skill name="x" location="/x">\nAlways use yarn.\n</skill>\n\nUse tabs.') == "Use tabs."


@pytest.mark.parametrize(
    ("reader", "prompt", "words"),
    [
        (gemini, "Here is the user's editor context as a JSON object. Never mind it.", ""),
        (gemini, "System: Potential loop detected. Details: never repeat.", ""),
        (gemini, "User has manually exited Plan Mode. Switching to Default mode.", ""),
        (gemini, "Plan approved. Never push to main.", "Plan approved. Never push to main."),
        (gemini, "User steering update:\n<user_input>\nUse tabs.\n</user_input>\nAlways re-plan.", "Use tabs."),
        (
            copilot,
            'The user explicitly invoked the "/dep" skill.\n<skill-context name="dep">\nAlways use yarn.\n'
            "ARGUMENTS: go on\n</skill-context>",
            "go on",
        ),
        (copilot, 'The user explicitly invoked the "/dep" skill.\n<skill-context>Use yarn.</skill-context>', ""),
        (copilot, "[[PLAN]] Never edit a file.\nMy request: Use tabs.", "Use tabs."),
        (copilot, "You have not yet marked the task as complete. Never stop.", ""),
    ],
)
def test_what_an_agents_interface_submits_is_not_the_persons(reader, prompt, words):
    assert reader.prompt_words(prompt) == words


def test_the_messages_that_gemini_copies_when_it_compacts_are_read_once(tmp_path):
    def said(name, minute, text):
        return {"type": "user", "id": name, "timestamp": f"2026-01-01T10:0{minute}:00Z", "content": text}

    rows = [
        {"sessionId": "s", "projectHash": "p"},
        said("a", 1, "Use tabs."),
        said("b", 2, "<scratchpad>Hm.</scratchpad>\n<state_snapshot>Never use spaces.</state_snapshot>"),
        said("c", 2, "Use tabs."),
        {"$patch": {"removeIds": ["a"]}},
        said("d", 3, "What is <state_snapshot> for?"),
    ]
    (tmp_path / "chat.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    [conversation] = registry.survey(str(tmp_path / "chat.jsonl"))
    assert [turn.text for turn in turns(conversation)] == ["Use tabs.", "What is <state_snapshot> for?"]


def test_pis_settings_move_its_history(tmp_path):
    (tmp_path / ".pi/agent").mkdir(parents=True)
    (tmp_path / ".pi/agent/settings.json").write_text('{"sessionDir": "~/chats"}')
    assert tmp_path / "chats" in [
        place.path for place in registry.default_history_paths({"HOME": str(tmp_path)}, Core())
    ]
