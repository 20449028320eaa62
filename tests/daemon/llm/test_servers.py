"""The ways in which particular servers differ, with replies in the form that each really gives."""

import json

import pytest

from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow, ModelUnavailable
from tests.support.ollama import Ollama, completion
from tests.support.scripted_model import TOKENS, Colour, Response, ask_colour, cut_off, model_at, status

TEAL = {"colour": "teal"}
ANSWER = {"content": json.dumps(TEAL)}
KEY = {"api_key_env": "KEY", "environment": {"KEY": "sesame"}}


@pytest.fixture
def ollama():
    with Ollama(otherwise=TEAL) as server:
        yield server


def asked(server):
    return [(request.body["max_tokens"], request.body.get("reasoning_effort")) for request in server.requests]


@pytest.mark.parametrize(("setting", "context"), [(0, 4096), (32_768, 4096), (3000, 3000)])
async def test_ollama_is_sent_no_more_than_its_real_context(ollama, store, setting, context):
    model = model_at(ollama, store, context_tokens=setting)
    room = await model.room_for_text("Name the colour.", Colour)

    await ask_colour(model, "x" * room)
    with pytest.raises(ContextOverflow, match=f"only {context:,} tokens.*OLLAMA_CONTEXT_LENGTH"):
        await ask_colour(model, "x" * 3 * context)

    assert room > context and asked(ollama) == [(1024, None)]


async def test_a_context_too_short_for_the_instructions_is_no_texts_fault_and_is_asked_for_again(ollama, store):
    ollama.context = 512
    model = model_at(ollama, store)
    with pytest.raises(ModelUnavailable, match="only 512 tokens"):
        await ask_colour(model)
    assert model.backoff.outage() and not ollama.requests
    ollama.context = 16_384
    await ask_colour(model, now=True)
    assert model.context_tokens == 16_384


async def test_a_context_that_was_raised_is_noticed_in_time(ollama, store, clock):
    model = model_at(ollama, store)
    await ask_colour(model)
    ollama.context = 16_384
    clock.advance(seconds=3600)
    await ask_colour(model)
    assert model.context_tokens == 16_384


async def test_no_model_is_loaded_for_a_call_that_the_budget_forbids(ollama, store):
    with pytest.raises(BudgetSpent):
        await ask_colour(model_at(ollama, store, daily_calls=0))
    assert not ollama.loaded


@pytest.mark.parametrize(
    ("path", "facts", "context"),
    [
        ("/v1/models", {"owned_by": "llamacpp", "meta": {"n_ctx": 4096, "n_ctx_train": 8192}}, 4096),
        ("/v1/models", {"owned_by": "vllm", "max_model_len": 16_384}, 16_384),
        ("/v1/models", {"type": "model", "max_input_tokens": 200_000}, 200_000),
        ("/api/v0/models", {"state": "loaded", "max_context_length": 131_072, "loaded_context_length": 8192}, 8192),
        ("/api/v0/models", {"state": "not-loaded", "max_context_length": 131_072}, None),
    ],
)
async def test_the_context_is_the_one_in_use_not_the_models_longest(server, store, path, facts, context):
    server.pages[path] = {"data": [{"id": "another", "max_model_len": 999}, {"id": "scripted", **facts}]}
    model = model_at(server, store)
    await ask_colour(model)
    assert model.context_tokens == context


@pytest.mark.parametrize(("counted", "words"), [(4096, 4000), (4095, 4000), (2050, 2500), (3000, 9000)])
async def test_a_silent_cut_is_noticed_from_the_usage_and_its_answer_is_not_used(server, store, counted, words):
    server.replies.append(completion(ANSWER, prompt_tokens=counted, completion_tokens=9))
    with pytest.raises(ContextOverflow, match=f"read only {counted:,} tokens"):
        await ask_colour(model_at(server, store), "teal " * words)
    assert store.spending.today().tokens == counted + 9


@pytest.mark.parametrize(("counted", "text"), [(4100, "teal " * 4000), (1100, "-" * 40_000), (5, "teal " * 4000)])
async def test_a_text_with_few_tokens_or_a_made_up_count_is_not_taken_for_a_cut(server, store, counted, text):
    server.replies.append(completion(ANSWER, prompt_tokens=counted))
    assert (await ask_colour(model_at(server, store), text)).value.colour == "teal"


async def test_json_that_lm_studio_leaves_among_the_thoughts_is_the_answer_but_a_draft_is_not(server, store):
    server.replies += [
        completion({"content": "", "reasoning_content": json.dumps(TEAL, indent=2)}),
        completion({**ANSWER, "reasoning_content": '{"colour": "red"}'}),
        completion({"content": "", "reasoning_content": 'Perhaps {"colour": "red"}, but no.'}),
    ]
    model = model_at(server, store)
    assert [(await ask_colour(model)).value.colour for _ in range(2)] == ["teal", "teal"]
    with pytest.raises(BadAnswer, match="is empty"):
        await ask_colour(model)


THOUGHT_OUT = {
    "Ollama": completion({"content": "", "reasoning": 'Say {"colour": "red"}?'}, "length", total_tokens=900),
    "OpenAI": completion(
        {"content": '{"col'}, "length", total_tokens=900, completion_tokens_details={"reasoning_tokens": 800}
    ),
    "Gemini": completion({"content": '{"col'}, "length", prompt_tokens=90, completion_tokens=2, total_tokens=900),
    "inline": completion({"content": "<think>Well"}, "length", total_tokens=900),
    "hidden": completion({}, "length", total_tokens=900),
}


@pytest.mark.parametrize("reply", THOUGHT_OUT.values(), ids=THOUGHT_OUT)
async def test_a_model_that_only_reasons_gets_more_room_and_less_effort_from_then_on(server, store, reply):
    server.replies.append(reply)
    model = model_at(server, store)
    assert (await ask_colour(model)).tokens == 900 + TOKENS == store.spending.today().tokens
    await ask_colour(model)
    assert asked(server) == [(8192, None), (16_384, "low"), (16_384, "low")]


@pytest.mark.parametrize(
    ("settings", "tries"),
    [
        ({}, [(8192, None), (16_384, "low"), (32_768, "low"), (32_768, "none")]),
        ({"answer_tokens": 3000}, [(3000, None), (3000, "low"), (3000, "none")]),
        ({"reasoning_effort": "high"}, [(8192, "high"), (16_384, "high"), (32_768, "high")]),
        ({"answer_tokens": 50_000, "reasoning_effort": "high"}, [(50_000, "high")]),
    ],
)
async def test_endless_reasoning_is_given_up_and_what_the_person_set_is_kept(server, store, settings, tries):
    server.otherwise = THOUGHT_OUT["Ollama"]
    with pytest.raises(BadAnswer, match=r"it reasoned until.*model\.reasoning_effort") as raised:
        await ask_colour(model_at(server, store, **settings))
    assert asked(server) == tries and raised.value.tokens == 900 * len(tries)


async def test_the_answer_grows_no_further_than_the_context_or_the_budget(ollama, store):
    ollama.otherwise = THOUGHT_OUT["Ollama"]
    with pytest.raises(BadAnswer):
        await ask_colour(model_at(ollama, store))
    assert 3500 < asked(ollama)[-1][0] < 4096 - 256
    with pytest.raises(BudgetSpent):
        await ask_colour(model_at(ollama, store, daily_calls=len(ollama.requests) + 1))


async def test_a_model_that_rambles_without_reasoning_gets_no_more_room(server, store):
    server.otherwise = cut_off(TEAL)
    with pytest.raises(BadAnswer, match="cut off"):
        await ask_colour(model_at(server, store))
    assert len(server.requests) == 1


async def test_an_effort_that_is_refused_is_dropped_unless_the_person_set_it(server, store):
    refusal = status(400, '"tiny" does not support thinking')
    server.replies += [THOUGHT_OUT["hidden"], refusal, TEAL, refusal]
    await ask_colour(model_at(server, store))
    assert asked(server) == [(8192, None), (16_384, "low"), (16_384, None)]
    with pytest.raises(ModelUnavailable, match=r"refuses model\.reasoning_effort.*does not support thinking"):
        await ask_colour(model_at(server, store, reasoning_effort="low"))


@pytest.mark.parametrize(
    "complaint",
    [
        "max_tokens is too large: 8192. This model supports at most 4096 completion tokens, whereas you provided 8192.",
        "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens",
        "`max_tokens` must be less than or equal to `4096`, the maximum value is less than the `context_window`",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
    ],
)
async def test_a_servers_own_limit_on_answers_is_kept_to(server, store, complaint):
    server.replies.append(status(400, complaint))
    await ask_colour(model_at(server, store))
    assert asked(server) == [(8192, None), (4096, None)]


@pytest.mark.parametrize(("key", "is_good"), [("sesame", True), ("wrong", False)])
async def test_anthropics_list_is_asked_with_its_own_header(server, store, key, is_good):
    def listing(request):
        if request.headers.get("x-api-key") == "sesame" and "anthropic-version" in request.headers:
            return {"data": [{"type": "model", "id": "scripted"}], "has_more": False}
        error = {"type": "authentication_error", "message": "Invalid bearer token"}
        return Response(401, {"type": "error", "error": error})

    server.pages["/v1/models"] = listing
    problem = await model_at(server, store, api_key_env="KEY", environment={"KEY": key}).check_available()
    assert problem is None if is_good else "wants another key" in problem


async def test_a_key_that_may_only_chat_is_good(server, store):
    server.pages["/v1/models"] = status(401, "You have insufficient permissions. Missing scopes: api.model.read.")
    assert await model_at(server, store, **KEY).check_available() is None


async def test_geminis_400_for_a_bad_key_is_told_as_one(server, store):
    error = {"error": {"code": 400, "message": "Please pass a valid API key", "status": "INVALID_ARGUMENT"}}
    server.pages["/v1/models"], server.otherwise = Response(400, error), Response(400, [error])
    model = model_at(server, store, **KEY)
    assert "wants another key" in await model.check_available()
    with pytest.raises(ModelUnavailable, match=r"Please pass a valid API key.*model\.api_key_env"):
        await ask_colour(model)
    assert len(server.requests) == 1


async def test_geminis_pause_is_in_its_error(server, store):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41s"}
    server.otherwise = Response(429, [{"error": {"code": 429, "message": "Quota exceeded", "details": [delay]}}])
    with pytest.raises(ModelUnavailable, match="Quota exceeded") as raised:
        await ask_colour(model_at(server, store))
    assert raised.value.retry_after_s == 41


@pytest.mark.parametrize("body", [{"error": "Gone"}, {"message": "Gone"}, {"detail": "Gone"}])
async def test_an_errors_words_are_found_at_any_usual_place(server, store, body):
    server.otherwise = Response(404, body)
    with pytest.raises(ModelUnavailable, match=r"404 \(Gone\)"):
        await ask_colour(model_at(server, store))
