from textwrap import dedent

import pytest

from deskhand.playbooks.library.lookup import Library


@pytest.fixture
def library(tmp_path):
    """Makes a library of these files, beside a plain shop/site.yaml."""

    def make(files, env=None):
        for name, text in ({"shop/site.yaml": "url: https://shop.example.com"} | files).items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return Library(tmp_path, env or {})

    return make
