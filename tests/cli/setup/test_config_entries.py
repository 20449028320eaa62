import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.cli.setup import jsonc, toml
from reflectd.cli.setup.config_entries import Server
from reflectd.config.errors import ReflectdError

words = st.sampled_from(["a", "http://x/*y*/", '",]', "é\\", "}"])
values = st.recursive(
    words | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=6
)
gaps = st.sampled_from(["", " ", "\n", "\n\t", ' // a, "b" }\n', "/* , ] */"])


@given(st.dictionaries(words, values, min_size=1), st.booleans(), st.data())
def test_any_layout_of_json_takes_a_value_and_gives_it_back(document, has_trailing_comma, data):
    members = [
        "".join(data.draw(gaps) + token for token in (json.dumps(key), ":", json.dumps(value), ""))
        for key, value in document.items()
    ]
    text = "{" + ",".join(members) + "," * has_trailing_comma + data.draw(gaps) + "}" + data.draw(gaps)
    added = jsonc.put(text, ("new", "list", 0), {"x": 1})
    assert list(jsonc.load(added).items()) == [*document.items(), ("new", {"list": [{"x": 1}]})]
    assert jsonc.remove(added, ("new", "list", 0)) == text
    key = data.draw(st.sampled_from(list(document)))
    assert jsonc.load(jsonc.remove(text, (key,))) == {other: document[other] for other in document if other != key}


def test_json_follows_the_indentation_and_leaves_comments_where_they_were():
    text = '{\n\t"a": 1 // one\n}\n'
    assert jsonc.put(text, ("b",), [2]) == '{\n\t"a": 1, // one\n\t"b": [\n\t\t2\n\t]\n}\n'


def test_a_container_with_a_comment_in_it_stays():
    assert "// soon" in jsonc.remove('{"mcp": { // soon\n"reflect": 1}}', ("mcp", "reflect"))


@pytest.mark.parametrize("text", ["{", "[]", "{,}", '{"a": [,]}', '{"a": 1,,}', "{'a': 1}", "{} /* open", "[" * 10**5])
def test_broken_json_is_refused(text):
    with pytest.raises(ReflectdError, match="Correct it"):
        jsonc.put(text, ("b",), 1)


def server(program="/bin/reflectd", **environment):
    return Server(toml, ("mcp_servers", "reflect"), {"command": program, "args": ["mcp"]}, "env", environment)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "x" # mine',
        '[mcp_servers.a]\ncommand = "a"\n\n# features\n[features]\nb = true\n\n[mcp_servers.c]\ncommand = "c"\n',
        'mcp_servers = { a = { command = "a" } } # inline\n',
        'mcp_servers.a.command = "a"\nmodel = "x"\n',
        '[mcp_servers]\na = { command = "a" }\n',
        'notes = """\n[mcp_servers.reflect]\nquoted\n"""\n',
    ],
)
def test_any_layout_of_toml_takes_the_server_updates_it_and_gives_it_back(text):
    connected = server(REFLECTD_HOME="/a", CODEX_HOME="/c").install(text)
    moved = server("/new/reflectd", REFLECTD_HOME="/b").install(connected)
    entry = {"command": "/new/reflectd", "args": ["mcp"], "env": {"REFLECTD_HOME": "/b"}}
    assert tomllib.loads(moved)["mcp_servers"]["reflect"] == entry
    assert not tomllib.loads(server().install(moved))["mcp_servers"]["reflect"].get("env")
    assert "".join(server().remove(moved).split()) == "".join(text.split())


def test_removing_a_table_keeps_the_comment_on_the_next():
    later = '\n# my profile\n[profiles.a]\nmodel = "y"\n'
    assert server().remove(server(CODEX_HOME="/c").install('model = "x"\n') + later) == 'model = "x"\n' + later
