"""What a WebSocket frame carries, and whether it only keeps a connection alive or subscribes."""

import re

from pydantic import JsonValue

from deskhand.guardrails.requests.bodies import Pair, read_json
from deskhand.guardrails.requests.graphql import Operation, operation_in

_KEEP_ALIVE = r"ping|pong|heartbeat|hb|ka|keep[-_ ]?alive"
_PLAIN = re.compile(
    rf'"?_*({_KEEP_ALIVE})_*"?|\{{\}}|'
    r"|[23](probe)?|[56]"  # Engine.IO: ping, pong, upgrade and noop.
    r"|4[01](/[^,]*,?)?(\{.*\})?",  # Socket.IO: joining and leaving a namespace.
    re.IGNORECASE,
)
_STOMP = re.compile(r"(CONNECT|STOMP|SUBSCRIBE|UNSUBSCRIBE|DISCONNECT)\r?\n[^\0]*\0\s*")
_SOCKET_IO_EVENT = re.compile(r"42(?:/[^,]*,)?\d*(\[.*\])", re.DOTALL)
_VERB = re.compile(
    rf"(pusher:)?({_KEEP_ALIVE}|subscribe|unsubscribe)|phx_join|phx_leave"
    r"|connection_init|connection_terminate",
    re.IGNORECASE,
)
_VERB_KEYS = ("type", "event", "action", "command", "op", "method", "msg")
_SIGNALR_END = "\x1e"


def operation_in_frame(text: str) -> Operation | None:
    """graphql-ws sends queries and mutations alike as `subscribe`, or `start` in its older form."""
    frame = read_json(text)
    if not isinstance(frame, dict) or frame.get("type") not in ("subscribe", "start"):
        return None
    payload = frame.get("payload")
    unreadable = Operation("unnamed", None) if isinstance(payload, dict) and "query" in payload else None
    return operation_in(payload) or unreadable


def message_in(text: str) -> list[Pair]:
    """The parts of a Socket.IO event or a SignalR call, which are JSON inside a wrapping of their own."""
    if text.endswith(_SIGNALR_END):
        return [("", record) for each in text.split(_SIGNALR_END) if (record := read_json(each))]
    match (event := _SOCKET_IO_EVENT.fullmatch(text)) and read_json(event[1]):
        case [str() as name, *arguments]:
            return [("event", name), *(("arguments", each) for each in arguments)]
    return []


def is_housekeeping(text: str) -> bool:
    if _PLAIN.fullmatch(text.strip(" \r\n")) or _STOMP.fullmatch(text):
        return True
    if text.endswith(_SIGNALR_END):
        return all(_is_signalr_housekeeping(read_json(each)) for each in text.split(_SIGNALR_END)[:-1])
    if event := _SOCKET_IO_EVENT.fullmatch(text):
        arguments = read_json(event[1])
        return isinstance(arguments, list) and any(map(_is_quiet_verb, arguments[:1]))
    match read_json(text):
        case [_, _, str(), str() as verb, dict()]:  # Phoenix
            return _is_quiet_verb(verb)
        case [str() as inner]:  # SockJS wraps each frame in a list.
            return is_housekeeping(inner)
        case dict() as frame:
            return _is_quiet_object(frame)
    return False


def _is_quiet_object(frame: dict[str, JsonValue]) -> bool:
    if frame.keys() == {"id", "type"} and frame["type"] in ("complete", "stop"):  # graphql-ws
        return True
    verbs = [frame[key] for key in _VERB_KEYS if key in frame]
    if verbs:
        return all(map(_is_quiet_verb, verbs))
    return len(frame) == 1 and bool(re.fullmatch(_KEEP_ALIVE, next(iter(frame)), re.IGNORECASE))


def _is_quiet_verb(verb: JsonValue) -> bool:
    return isinstance(verb, str) and bool(_VERB.fullmatch(verb))


def _is_signalr_housekeeping(record: JsonValue) -> bool:
    """The handshake, or a ping, close, acknowledgement or sequence message."""
    if not isinstance(record, dict):
        return False
    return record.keys() == {"protocol", "version"} or record.get("type") in ("6", "7", "8", "9")
