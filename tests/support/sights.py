"""Pages whose controls are at known points, for a scripted model that cannot see."""

import base64
import struct
import zlib

NOTE, SAVE = (100, 50), (100, 120)


def at(point):
    return f'style="position:fixed;left:{point[0] - 30}px;top:{point[1] - 10}px;width:60px;height:20px"'


FORM = f"""<form method=post action=/save><input name=note aria-label=Note {at(NOTE)}>
    <button {at(SAVE)}>Save</button></form>"""


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + head
        + chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
        + chunk(b"IEND", b"")
    )


def size_of(image_url):
    return struct.unpack(">II", base64.b64decode(image_url.rpartition(",")[2])[16:24])
