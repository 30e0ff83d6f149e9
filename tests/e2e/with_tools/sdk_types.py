"""Checks [path, request body, events] against the types of each vendor's own SDK. A field that they lack is an error."""
import json
import sys

import anthropic.types
import jsonschema
import ollama._types
import openai.types.chat
import openai.types.responses
from pydantic import TypeAdapter

TYPES = {
    "/chat/completions": (
        openai.types.chat.completion_create_params.CompletionCreateParamsStreaming,
        openai.types.chat.ChatCompletionChunk,
    ),
    "/responses": (
        openai.types.responses.response_create_params.ResponseCreateParamsStreaming,
        openai.types.responses.ResponseStreamEvent,
    ),
    "/v1/messages": (
        anthropic.types.message_create_params.MessageCreateParamsStreaming,
        anthropic.types.RawMessageStreamEvent,
    ),
    "/api/chat": (ollama._types.ChatRequest, ollama._types.ChatResponse),
}


def validator(kind):
    schema = TypeAdapter(kind).json_schema()
    for definition in [schema, *schema["$defs"].values()]:
        if "properties" in definition:
            definition["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


with open(sys.argv[1]) as file:
    cases = json.load(file)
for path, (request_type, event_type) in TYPES.items():
    requests, events = validator(request_type), TypeAdapter(event_type)
    own = [case for case in cases if case[0] == path]
    assert own, path
    for _, body, answer in own:
        if path == "/api/chat":
            # The server takes these two, and its Python client does not offer them.
            del body["truncate"], body["shift"]
        requests.validate(body)
        assert not requests.is_valid(body | {"stray": 1})
        for event in answer:
            events.validate_python(event)
