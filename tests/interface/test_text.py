"""Files as people save them are read as they were written, or refused with the cause."""

import pytest

from dietrich.base import text
from dietrich.base.errors import UsageError

SHORT_TEXTS = [
    "ok",
    "Ä",
    "Füße",
    "Größe prüfen",
    "fix\xa0it",
    "½ –",
    "×",
    "the café’s “total” in €",
    "coding: latin-1 é",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_short_text_is_read_as_it_was_written(tmp_path, encoding):
    for written in SHORT_TEXTS:
        (tmp_path / "task").write_bytes(written.encode(encoding))
        assert text.read(tmp_path / "task") == written


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "cp850"])
def test_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "task").write_bytes("Kümmer dich drum".encode(encoding))
    with pytest.raises(UsageError, match="UTF-16 with a byte order mark"):
        text.read(tmp_path / "task")
