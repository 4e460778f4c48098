"""A model on loopback that speaks OpenAI Chat Completions, and is driven by a Python function.

    def script(request):
        return call("click", ref=request.ref("Save")) if request.turn == 1 else done("Saved.")

    with ScriptedModel(script) as model:    # pass model.env to the worker, and model.name as the model
        ...

A script gives a call, a list of calls, bare text, or a `Refusal`. `in_turn(a, b, ...)` makes one from
an answer, or a function that gives one, for each turn.

The call for the job's plan is no turn. `model.plan` answers it, and `model.plans` has those requests.
"""

import json
import re
import textwrap
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(tool, **arguments):
    return {"name": tool, "arguments": json.dumps(arguments)}


def click(name):
    return lambda request: call("click", ref=request.ref(name))


def sequence(*calls):
    actions = [{"tool": each["name"], **json.loads(each["arguments"])} for each in calls]
    return call("execute_sequence", actions=actions)


def done(summary="Done.", success=True, **data):
    return call("done", success=success, summary=summary, data=data)


def plan(changes=True, records=(), values=(), **more):
    return call("plan", changes=changes, records=records, values=values, **more)


def usual_plan(request):
    """A loose plan for a test's English directive, for tests that are about something else."""
    job = re.sub(r"https?://\S+", "", request.text.partition("Job: ")[2]).strip()
    asks = r"(?i)(?:what|which|how|is|list|show|count|total|download|find|look)\b|.*\b(?:and find|\?$)"
    if re.match(asks, job):
        return plan(changes=False, deeds=[])
    deeds = [each for each in ("delete", "pay", "send", "refund") if re.match(each, job, re.IGNORECASE)]
    records = re.findall(r"\b(?:order|account) (\d+)", job)
    return plan(records=records, deeds=deeds, labels=["Save"], derives=True)


def cell(source):
    """An answer in `code` mode."""
    return f"```python\n{textwrap.dedent(source).strip()}\n```"


def computer(*actions):
    """An answer in `vision` mode. A pair of numbers is a click, and a text is typed."""
    return call("computer", actions=[action(each) for each in actions])


def action(short):
    if isinstance(short, tuple):
        return {"type": "click", "x": short[0], "y": short[1]}
    return {"type": "type", "text": short} if isinstance(short, str) else short


def in_turn(*answers):
    """The last answer is given again for any further turn."""

    def script(request):
        answer = answers[min(request.turn, len(answers)) - 1]
        return answer(request) if callable(answer) else answer

    return script


@dataclass
class Refusal:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    raw: str
    turn: int
    """Counted from 1, over all the requests that this server has had."""

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        """All that the model is told, without the tool schemas."""
        return "\n".join(map(_text, self.body["messages"]))

    @property
    def news(self):
        """What it has been told since its last answer."""
        messages = self.body["messages"]
        last = max((at for at, each in enumerate(messages) if each["role"] == "assistant"), default=0)
        return "\n".join(map(_text, messages[last + 1 :]))

    @property
    def images(self):
        return re.findall(r"data:image/png;base64,([\w+/=]+)", self.raw)

    def ref(self, name, role=None, on_line=""):
        """The newest reference to a control with this name, on a line that also holds `on_line`."""
        kind = r"(?: \w+)?" if role is None else "" if role == "link" else f" {role}"
        named = f' "{re.escape(name)}"' if name else r"[ \]]"
        for line in reversed(self.text.splitlines()):
            found = re.search(rf"\[([a-z]+\d+){kind}{named}", line, re.IGNORECASE)
            if found and on_line in line and not line.startswith("- "):
                return found[1]
        raise LookupError(f'The model sees no {role or "control"} "{name}" in:\n{self.text}')


def anthropic_stream(request, arguments, **tool):
    """Anthropic's events for one call of a tool. `arguments` is JSON text."""
    message = {"id": "m", "role": "assistant", "model": request.body["model"], "content": []}
    use = {"type": "tool_use", "id": "t1", "input": {}, **tool}
    events = {
        "message_start": {"message": message | {"usage": {"input_tokens": 100, "output_tokens": 1}}},
        "content_block_start": {"index": 0, "content_block": use},
        "content_block_delta": {"index": 0, "delta": {"type": "input_json_delta", "partial_json": arguments}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}},
        "message_stop": {},
    }
    return "".join(f"event: {k}\ndata: {json.dumps({'type': k} | v)}\n\n" for k, v in events.items())


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class ScriptedModel:
    name = "openai-chat:scripted"

    def __init__(self, script=None):
        self.script = script
        self.plan = usual_plan
        self.requests, self.plans = [], []
        self._errors = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": "scripted"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def reply(self, request, answer):
        """The JSON for an answer, or the text of an event stream. Another provider's fake overrides this."""
        message = {"role": "assistant", "content": answer}
        if not isinstance(answer, str):
            calls = answer if isinstance(answer, list) else [answer]
            message["content"] = None
            message["tool_calls"] = [
                {"id": f"call_{request.turn}_{at}", "type": "function", "function": each}
                for at, each in enumerate(calls)
            ]
        tokens = len(request.raw) // 4
        return {
            "id": f"turn-{request.turn}",
            "object": "chat.completion",
            "created": 1,
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10},
        }

    def _answer(self, raw):
        planning = '"in_page"' in raw
        request = Request(raw, 0 if planning else len(self.requests) + 1)
        (self.plans if planning else self.requests).append(request)
        script = self.plan if planning else self.script
        try:
            answer = script(request) if callable(script) else script
        except (LookupError, AssertionError) as error:
            self._errors.append(error)
            answer = Refusal(400, f"The script failed: {error}")
        if isinstance(answer, Refusal):
            return answer.status, answer.headers, {"error": {"message": answer.message}}
        return 200, {}, self.reply(request, answer)

    def _handler(self):
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, headers, body = model._answer(
                    self.rfile.read(int(self.headers["Content-Length"])).decode()
                )
                events = isinstance(body, str)
                content = (body if events else json.dumps(body)).encode()
                kind = "text/event-stream" if events else "application/json"
                self.send_response(status)
                for name, value in {"Content-Type": kind, **headers}.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        return Handler
