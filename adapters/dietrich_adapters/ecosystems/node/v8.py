"""Turns V8's ranges of one script into lines. Its offsets count UTF-16 units of the text that really ran."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
Places = list[tuple[int, int]]
"""Offsets in the script in rising order, each with the line of the source that it stands for."""


@dataclass
class Hits:
    run: set[int] = field(default_factory=set)
    with_code: set[int] | None = field(default_factory=set)
    called: set[int] = field(default_factory=set)
    not_called: set[int] = field(default_factory=set)

    def add(self, script: dict[str, Any], places: Places) -> None:
        def within(span: dict[str, int]) -> slice:
            return slice(bisect_left(places, (span["startOffset"], 0)), bisect_left(places, (span["endOffset"], 0)))

        has_run = [False] * len(places)
        spans = [span for function in script["functions"] for span in function["ranges"]]
        for span in sorted(spans, key=lambda span: span["startOffset"] - span["endOffset"]):  # The innermost wins.
            has_run[within(span)] = [span["count"] > 0] * len(has_run[within(span)])
        self.run.update(line for (_, line), ran in zip(places, has_run, strict=True) if ran)
        for function in script["functions"][1:]:
            whole = function["ranges"][0]
            if inside := places[within(whole)]:
                (self.called if whole["count"] else self.not_called).add(inside[0][1])


def path_of(url: str) -> str:
    return unquote(urlsplit(url).path) if url.startswith("file:") else url


def own_places(script: dict[str, Any], file: Path) -> Places | None:
    """Return where the file's words are, or None if another text ran in its name."""
    text = file.read_bytes().decode(errors="replace")
    text = re.sub("[\U00010000-\U0010ffff]", "__", text)
    # Where Node strips types, it blanks them and appends the file's name.
    endings = ["", *(f"\n\n//# sourceURL={name}{end}" for name in (script["url"], file) for end in ("", ";"))]
    for variant in (text, text.removeprefix("\ufeff")):
        if _length(script) - len(variant) in map(len, endings):
            lines = variant.split("\n")
            starts = accumulate((len(line) + 1 for line in lines), initial=0)
            numbered = enumerate(zip(starts, lines, strict=False), 1)
            return [(start + word.start(), n) for n, (start, line) in numbered for word in re.finditer(r"\w+|\S", line)]
    return None


def mapped_places(script: dict[str, Any], entry: dict[str, Any] | None) -> dict[str, Places] | None:
    """Return the places of each source by the script's entry in `source-map-cache`, or None if that does not fit."""
    if not entry or not entry.get("data") or "mappings" not in entry["data"]:
        return None
    starts = list(accumulate((length + 1 for length in entry["lineLengths"]), initial=0))
    if starts[-1] - 1 != _length(script):
        return None
    sources = sources_of(entry)
    places: dict[str, Places] = defaultdict(list)
    source = line = 0
    for start, segments in zip(starts, entry["data"]["mappings"].split(";"), strict=False):
        column = 0
        for segment in filter(None, segments.split(",")):
            step, *origin = _numbers(segment)
            column += step
            if origin:
                source += origin[0]
                line += origin[1]
                places[sources[source]].append((start + column, line + 1))
    return {name: sorted(found) for name, found in places.items()}


def sources_of(entry: dict[str, Any] | None) -> list[str]:
    return [os.path.normpath(path_of(url or "")) for url in ((entry or {}).get("data") or {}).get("sources", [])]


def _length(script: dict[str, Any]) -> int:
    return int(script["functions"][0]["ranges"][0]["endOffset"])


def _numbers(segment: str) -> Iterator[int]:
    """Decode the variable-length numbers of a source map."""
    value = shift = 0
    for digit in map(_BASE64.index, segment):
        value |= (digit & 31) << shift
        shift += 5
        if digit < 32:
            yield -(value >> 1) if value & 1 else value >> 1
            value = shift = 0
