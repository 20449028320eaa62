"""Replies for the scripted model in the streamed forms that the agents ask for."""

import json

from tests.support.scripted_model import Response

PROMPT_TOKENS, ANSWER_TOKENS = 700, 30


def streamed(text="", tool=None, arguments=None, is_cut_off=False):
    def reply(request):
        protocol = {"/v1/messages": _anthropic, "/v1/responses": _responses}.get(request.path.split("?")[0], _openai)
        body = "".join(protocol(text, tool, json.dumps(arguments), is_cut_off))
        return Response(200, body.encode(), {"Content-Type": "text/event-stream"})

    return reply


def _openai(text, tool, arguments, is_cut_off):
    calls = [{"index": 0, "id": "call_1", "type": "function", "function": {"name": tool, "arguments": arguments}}]
    delta = {"role": "assistant", **({"tool_calls": calls} if tool else {"content": text})}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "length" if is_cut_off else "stop"}
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": ANSWER_TOKENS}
    for chunk in ({"choices": [{"index": 0, "delta": delta}]}, {"choices": [ending], "usage": usage}):
        yield f"data: {json.dumps({'id': 'reply', 'object': 'chat.completion.chunk', **chunk})}\n\n"
    yield "data: [DONE]\n\n"


def _responses(text, tool, arguments, is_cut_off):
    if tool:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": tool, "arguments": arguments}
    else:
        content = [{"type": "output_text", "text": text}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    usage = {
        "input_tokens": PROMPT_TOKENS,
        "output_tokens": ANSWER_TOKENS,
        "total_tokens": PROMPT_TOKENS + ANSWER_TOKENS,
    }
    response = {"id": "resp_1", "usage": usage}
    if is_cut_off:
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    yield from _named_events(
        {
            "response.created": {"response": response},
            "response.output_item.done": {"output_index": 0, "item": item},
            "response.incomplete" if is_cut_off else "response.completed": {"response": response},
        }
    )


def _anthropic(text, tool, arguments, is_cut_off):
    if tool:
        block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": arguments}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    stop = "tool_use" if tool else "max_tokens" if is_cut_off else "end_turn"
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": ANSWER_TOKENS}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    events = {
        "message_start": {"message": message | {"usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
        "message_stop": {},
    }
    yield from _named_events(events)


def _named_events(events):
    for name, fields in events.items():
        yield f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n"
