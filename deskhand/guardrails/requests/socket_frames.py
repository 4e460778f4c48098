"""Parses a WebSocket frame: its contents, and whether it only subscribes or keeps the connection alive."""

import re
from dataclasses import dataclass

from pydantic import JsonValue

from deskhand.guardrails.requests.bodies import Pair, read_form, read_json
from deskhand.guardrails.requests.graphql import Operation, operation_in

_KEEP_ALIVE = r"ping|pong|heartbeat|hb|ka|keep[-_ ]?alive"
_PLAIN_HOUSEKEEPING = re.compile(
    rf'"?_*({_KEEP_ALIVE})_*"?|\{{\}}|'
    r"|[23](probe)?|[56]"  # Engine.IO: ping, pong, upgrade and noop.
    r"|4[01](/[^,]*,?)?(\{.*\})?",  # Socket.IO: joining and leaving a namespace.
    re.IGNORECASE,
)
_STOMP_HOUSEKEEPING = re.compile(r"(CONNECT|STOMP|SUBSCRIBE|UNSUBSCRIBE|DISCONNECT)\r?\n[^\0]*\0\s*")
_SOCKET_IO_EVENT = re.compile(r"42(?:/[^,]*,)?\d*(\[.*\])", re.DOTALL)
_HOUSEKEEPING_VERB = re.compile(
    rf"(pusher:)?({_KEEP_ALIVE}|subscribe|unsubscribe)|phx_join|phx_leave"
    r"|connection_init|connection_terminate",
    re.IGNORECASE,
)
_VERB_KEYS = ("type", "event", "action", "command", "op", "method", "msg")
_SIGNALR_END = "\x1e"


@dataclass(frozen=True)
class SocketFrame:
    """What one frame contains."""

    is_housekeeping: bool = False
    """Whether the frame only connects, subscribes or keeps the connection alive, and so is no write."""
    parts: tuple[Pair, ...] = ()
    """The fields of a Socket.IO event, a SignalR call or a LiveView form, which are wrapped in other text."""
    operation: Operation | None = None
    """The GraphQL operation in a graphql-ws frame."""


def parse_frame(text: str) -> SocketFrame:
    """Recognizes Engine.IO, Socket.IO, STOMP, SignalR, Phoenix, SockJS, graphql-ws and plain JSON."""
    if _PLAIN_HOUSEKEEPING.fullmatch(text.strip(" \r\n")) or _STOMP_HOUSEKEEPING.fullmatch(text):
        return SocketFrame(is_housekeeping=True)
    if text.endswith(_SIGNALR_END):
        records = [read_json(each) for each in text.split(_SIGNALR_END)[:-1]]
        calls = tuple(("", record) for record in records if record)
        return SocketFrame(all(map(_is_signalr_housekeeping, records)), calls)
    if event := _SOCKET_IO_EVENT.fullmatch(text):
        match read_json(event[1]):
            case [str() as name, *arguments]:
                parts = (("event", name), *(("arguments", each) for each in arguments))
                return SocketFrame(_is_housekeeping_verb(name), parts)
        return SocketFrame()
    match read_json(text):
        case [_, _, str(), "event", {"type": "form", "value": str() as form}]:  # A form of Phoenix LiveView
            return SocketFrame(parts=tuple((f"value.{name}", value) for name, value in read_form(form)))
        case [_, _, str(), str() as verb, dict()]:  # Phoenix
            return SocketFrame(_is_housekeeping_verb(verb))
        case [str() as inner]:  # SockJS wraps each frame in a list.
            return SocketFrame(parse_frame(inner).is_housekeeping)
        case dict() as message:
            return SocketFrame(_is_housekeeping_object(message), operation=_graphql_operation(message))
    return SocketFrame()


def _graphql_operation(message: dict[str, JsonValue]) -> Operation | None:
    """graphql-ws sends queries and mutations alike as `subscribe`, or as `start` in its older form."""
    if message.get("type") not in ("subscribe", "start"):
        return None
    payload = message.get("payload")
    unreadable = Operation("unnamed", None) if isinstance(payload, dict) and "query" in payload else None
    return operation_in(payload) or unreadable


def _is_housekeeping_object(frame: dict[str, JsonValue]) -> bool:
    if frame.keys() == {"id", "type"} and frame["type"] in ("complete", "stop"):  # graphql-ws
        return True
    verbs = [frame[key] for key in _VERB_KEYS if key in frame]
    if verbs:
        return all(map(_is_housekeeping_verb, verbs))
    return len(frame) == 1 and bool(re.fullmatch(_KEEP_ALIVE, next(iter(frame)), re.IGNORECASE))


def _is_housekeeping_verb(verb: JsonValue) -> bool:
    return isinstance(verb, str) and bool(_HOUSEKEEPING_VERB.fullmatch(verb))


def _is_signalr_housekeeping(record: JsonValue) -> bool:
    """Whether the record is the handshake, or a ping, close, acknowledgement or sequence message."""
    if not isinstance(record, dict):
        return False
    return record.keys() == {"protocol", "version"} or record.get("type") in ("6", "7", "8", "9")
