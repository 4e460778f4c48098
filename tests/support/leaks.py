"""Looking for a secret in whatever Deskhand keeps."""

import io
import zipfile


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pieces_in(content, secret):
    """The runs of 8 characters of the secret that these bytes or this text hold, in any case."""
    text = (content.decode(errors="replace") if isinstance(content, bytes) else content).casefold()
    pieces = (secret[at : at + 8].casefold() for at in range(max(len(secret) - 7, 1)))
    return [piece for piece in pieces if piece in text]


def holding(folder, secret):
    """The files under the folder that hold a piece of the secret, also in a member of a zip."""
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            continue
        parts = [content, *(members(content).values() if content.startswith(b"PK\x03\x04") else ())]
        found += [path] * any(pieces_in(part, secret) for part in parts)
    return found
