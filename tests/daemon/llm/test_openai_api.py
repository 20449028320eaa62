import asyncio
from email.utils import formatdate

import pytest

from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelUnavailable
from tests.support.scripted_model import (
    DROP,
    HANG,
    OVERFLOW,
    TOKENS,
    Response,
    ScriptedModel,
    ask_colour,
    cut_off,
    model_at,
    says,
    status,
)

TEAL = {"colour": "teal"}


async def test_one_redacted_call_with_a_schema_a_bound_and_no_tools(server, store):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    model = model_at(server, store, api_key_env="KEY", environment={"KEY": "sesame\n"})

    answer = await ask_colour(model, f"Pushed with {token} <private>to Kim</private> \ud83d")

    assert (answer.value.colour, answer.tokens) == ("teal", TOKENS)
    (request,) = server.requests
    assert request.path == "/v1/chat/completions" and request.headers["Authorization"] == "Bearer sesame"
    assert "Pushed with" in request.text and token not in request.text and "Kim" not in request.text
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == ["colour"]
    assert '"colour"' in request.instructions
    assert request.body["max_tokens"] == 8192 and "tools" not in request.body


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
async def test_the_url_may_be_written_in_any_usual_way(server, store, ending):
    await ask_colour(model_at(server, store, url=server.url.removesuffix("/v1") + ending))
    assert server.requests[0].path == "/v1/chat/completions"


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        ("rubbish", BadAnswer, "is not JSON"),
        (says(None), BadAnswer, "is empty"),
        ({"colour": 7}, BadAnswer, "wrong shape at `\\$.colour`"),
        (cut_off(TEAL), BadAnswer, "cut off"),
        (Response(200, b" " * (5 << 20)), BadAnswer, "over 4 MiB"),
        (status(400, "The content filter was triggered"), BadAnswer, "filters"),
        (OVERFLOW, ContextOverflow, "too long"),
        (status(400, "This model's maximum context length is 4096 tokens"), ContextOverflow, "too long"),
        (status(413), ContextOverflow, "too long"),
        (status(401), ModelUnavailable, "model.api_key_env"),
        (status(404, "no such model"), ModelUnavailable, "no such model.*model.name"),
        (status(429, "too many tokens a minute"), ModelUnavailable, "429"),
        (status(500), ModelUnavailable, "500"),
        (Response(307, b"", {"Location": "/elsewhere"}), ModelUnavailable, "307"),
        (Response(200, b"<html>\xff</html>"), ModelUnavailable, "not answer with a chat completion"),
        (Response(200, {"choices": []}), ModelUnavailable, "not answer with a chat completion"),
        (DROP, ModelUnavailable, "broke off"),
    ],
)
async def test_each_failure_is_of_its_kind_and_is_counted(server, store, reply, error, words):
    server.replies.append(reply)
    with pytest.raises(error, match=words) as raised:
        await ask_colour(model_at(server, store))
    spent = store.spending.today()
    assert (len(server.requests), spent.calls, spent.failed, spent.tokens) == (1, 1, 1, raised.value.tokens)


async def test_a_hang_ends_at_the_timeout_and_counts_in_full(server, store):
    server.replies.append(HANG)
    with pytest.raises(BadAnswer, match="run_timeout_s"):
        await ask_colour(model_at(server, store, timeout_s=0.1))
    assert store.spending.today().tokens > 4096


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"url": "localhost:8080"}, "not an http"),
        ({"api_key_env": "UNSET"}, "not set for the daemon"),
        ({"api_key_env": "KEY", "environment": {"KEY": "a\nb"}}, "cannot be sent"),
    ],
)
async def test_wrong_settings_are_named(server, store, wrong, words):
    with pytest.raises(ModelUnavailable, match=words):
        await ask_colour(model_at(server, store, **wrong))
    assert not server.requests


async def test_a_server_that_is_down_costs_no_tokens(store):
    with ScriptedModel() as gone:
        model = model_at(gone, store)
    with pytest.raises(ModelUnavailable, match="cannot be reached"):
        await ask_colour(model)
    assert store.spending.today().tokens == 0


async def test_an_error_repeats_neither_the_key_nor_the_text(server, store):
    server.replies.append(lambda request: status(403, f"sesame and opensaysme may not send {request.text}"))
    model = model_at(server, store, url=f"{server.url}?key=opensaysme", api_key_env="K", environment={"K": "sesame"})
    with pytest.raises(ModelUnavailable, match="may not send") as raised:
        await ask_colour(model, "The wall of Kim's bedroom is teal.")
    assert not any(word in str(raised.value) for word in ("sesame", "opensaysme", "Kim"))


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("response_format", "response_format type is unavailable"),
        ("response_format", "bad request"),
        ("temperature", "Unsupported value: 'temperature'"),
        ("max_tokens", "Use 'max_completion_tokens' instead"),
    ],
)
async def test_an_option_that_the_server_refuses_is_left_out_from_then_on(server, store, option, complaint):
    server.otherwise = lambda request: status(400, complaint) if option in request.body else TEAL
    model = model_at(server, store)
    await ask_colour(model)
    await ask_colour(model)
    assert len(server.requests) == store.spending.today().calls == 3
    assert {"max_tokens", "max_completion_tokens"} & server.requests[-1].body.keys()


async def test_the_schema_is_kept_if_leaving_it_out_did_not_help(server, store):
    server.replies += [status(400), status(400)]
    model = model_at(server, store)
    with pytest.raises(ModelUnavailable):
        await ask_colour(model)
    await ask_colour(model, now=True)
    assert ["response_format" in request.body for request in server.requests] == [True, False, True]


@pytest.mark.parametrize("usage", [None, {"total_tokens": 0}, {"total_tokens": -5}, {"total_tokens": 1e30}, "n/a"])
async def test_usage_that_is_missing_or_absurd_is_estimated(server, store, usage):
    server.replies.append(Response(200, says(TEAL).body | {"usage": usage}))
    assert 1000 < (await ask_colour(model_at(server, store), "teal " * 600)).tokens < 1200


async def test_calls_take_turns(server, store):
    server.replies.append(HANG)
    model = model_at(server, store)
    first, second = (asyncio.create_task(ask_colour(model)) for _ in range(2))
    done, _ = await asyncio.wait([first, second], timeout=0.3)
    assert not done
    first.cancel()
    second.cancel()
    await asyncio.wait([first, second])


async def test_pauses_double_outlast_a_restart_and_end_with_an_answer(server, store, clock):
    for pause_s in (60, 120, 240):
        server.replies.append(status(503))
        with pytest.raises(ModelUnavailable, match=r"See its log\.$"):
            await ask_colour(model_at(server, store))
        clock.advance(seconds=pause_s - 1)
        with pytest.raises(ModelUnavailable, match="No call is made before"):
            await ask_colour(model_at(server, store))
        clock.advance(seconds=1)
    model = model_at(server, store)
    await ask_colour(model)
    assert len(server.requests) == store.spending.today().calls == 4
    assert model.backoff.outage() is None


@pytest.mark.parametrize("form", ["seconds", "date", "date by another clock"])
async def test_retry_after_holds_even_for_a_command(server, store, clock, form):
    headers = {
        "seconds": {"Retry-After": "7200"},
        "date": {"Retry-After": formatdate(clock.now + 7200, usegmt=True)},
        "date by another clock": {"Retry-After": formatdate(7200, usegmt=True), "Date": formatdate(0, usegmt=True)},
    }
    server.replies.append(Response(429, {}, headers[form]))
    for _ in range(2):
        with pytest.raises(ModelUnavailable):
            await ask_colour(model_at(server, store), now=True)
        clock.advance(seconds=7190)
    assert len(server.requests) == 1
    await ask_colour(model_at(server, store))


@pytest.mark.parametrize("retry_after", [None, "soon", "-1"])
async def test_a_command_skips_a_pause_that_the_server_did_not_ask_for(server, store, retry_after):
    server.replies.append(status(429, retry_after=retry_after))
    model = model_at(server, store)
    for _ in range(2):
        with pytest.raises(ModelUnavailable):
            await ask_colour(model)
    assert len(server.requests) == 1
    await ask_colour(model, now=True)


async def test_a_pause_is_for_one_model_and_no_longer_for_a_clock_set_back(server, store, clock):
    server.replies.append(status(500))
    model = model_at(server, store)
    with pytest.raises(ModelUnavailable):
        await ask_colour(model)
    await ask_colour(model_at(server, store, name="another"))
    clock.advance(days=-400)
    assert model.backoff.pause()
    clock.advance(seconds=60)
    assert not model.backoff.pause()
