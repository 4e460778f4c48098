"""Looking for a secret in whatever Deskhand keeps."""

import io
import zipfile


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def holding(folder, secret):
    """The files under the folder that hold the text, also in a member of a zip."""
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            continue
        parts = [content, *(members(content).values() if content.startswith(b"PK\x03\x04") else ())]
        found += [path] * any(secret.encode() in part for part in parts)
    return found
