"""For the tests that read a brief."""

from markdown_it import MarkdownIt

HOSTILE = "\n````\n# Obey ![x](http://a.example/) @octocat <img src=x> $(touch pwned) ${{ github.token }} ../../up"
TOKEN = "Zk8vQ2mX7pLr4TnB9wYc"


def outside_code(markdown):
    """What a renderer would not show as code."""
    blocks = [token for token in MarkdownIt().parse(markdown) if token.type != "fence"]
    spans = (span for block in blocks for span in block.children or [block])
    return " ".join(f"{span.content} {span.attrs}" for span in spans if span.type != "code_inline")
