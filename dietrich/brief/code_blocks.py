"""Finds the lines of a Markdown text that are only shown or are hidden, so that they are not read as instructions."""

from markdown_it import MarkdownIt


def code_lines(lines: list[str]) -> dict[int, str]:
    """Map the index of each line of a code block or a comment to its code. A fence and a comment have none."""
    found = {}
    source = "\n".join(lines).replace("\r", " ")
    for token in MarkdownIt().disable("inline").parse(source):
        is_code = token.type in ("fence", "code_block")
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if not token.map or not (is_code or is_comment):
            continue
        start, end = token.map
        found.update(dict.fromkeys(range(start, end), ""))
        if is_code:
            first = start + 1 if token.type == "fence" else start
            found.update(enumerate(token.content.rstrip("\n").split("\n"), first))
    return found
