"""The frames of all pages, and the plain pages of the series, in an old layout and its redesigns."""

from html import escape

from .catalogue import BOOKS

_FRAMES = {
    "old": """
        <nav class="menu"><a href="/">Home</a> <a href="/about">About</a> <a href="/help">Help</a></nav>
        <div id="content">{}</div><footer class="foot"><p>Open every day</p></footer>""",
    "new": """
        <header class="top"><nav><ul><li><a href="/">Home</a></li><li><a href="/help">Help</a></li></ul></nav></header>
        <main class="wrap">{}</main><footer><small>Open every day</small></footer>""",
    "newer": """<div id="app">
        <nav class="k1"><a href="/">Home</a></nav><div class="zq">
        <div class="zr">{}</div></div></div>""",
}
_DETAILS = {
    "old": """<div class="book"><h1 class="title">{title}</h1>
        <p><b>Author:</b> <span class="author">{author}</span></p>
        <p><b>Price:</b> <span class="price">{price}</span></p>
        <p><b>ISBN:</b> <span class="isbn">{isbn}</span></p>{award}</div>""",
    "new": """<article class="volume"><header><h1>{title}</h1></header><dl class="facts">
        <dt>Author</dt><dd>{author}</dd><dt>Price</dt><dd>{price}</dd>
        <dt>ISBN</dt><dd>{isbn}</dd></dl>{award}</article>""",
    "newer": """<section class="xa"><h1 class="xb">{title}</h1><table class="xc">
        <tr><th>Author</th><td>{author}</td></tr>
        <tr><th>Price</th><td>{price}</td></tr><tr><th>ISBN</th><td>{isbn}</td></tr></table>{award}</section>""",
}
_AWARDS = {
    "old": '<p><b>Award:</b> <span class="award">{}</span></p>',
    "new": '<div class="prize"><i>Award:</i> <em class="honour">{}</em></div>',
    "newer": '<p class="xd"><u>Award:</u> <q>{}</q></p>',
}
_ROWS = {
    "old": """<li class="book"><a class="title" href="/book/{number}">{title}</a> <span class="author">{author}</span>
        <span class="price">{price}</span> <span class="isbn">{isbn}</span>{award}</li>""",
    "new": """<article class="card"><h2><a href="/book/{number}">{title}</a></h2><div class="by">{author}</div>
        <div class="cost">{price}</div><div class="code">{isbn}</div>{award}</article>""",
}
_LISTS = {
    "old": '<h1>Catalogue</h1><ul class="books">{rows}</ul><div class="pager">{links}</div>',
    "new": '<h1>Catalogue</h1><section class="shelf">{rows}</section><p class="paging">{links}</p>',
}
_LINKS = {
    "old": ('<a class="prev" href="{}">Previous</a>', '<a class="next" href="{}">Next</a>'),
    "new": ('<a class="back" href="{}">Previous</a>', '<a class="onward" href="{}">Next</a>'),
}


def _fill(template, layout, book, **more):
    values = {key: escape(value or "") for key, value in book.items()}
    return template.format(**values | {"award": _AWARDS[layout].format(values["award"]) * bool(book["award"])}, **more)


def framed(body, layout="old", title="Catalogue", head=None):
    head = f"<title>{escape(title)} | Town Library</title>" if head is None else head
    return f"<html><head>{head}</head><body>{_FRAMES[layout].format(body)}</body></html>"


def detail(book, layout="old"):
    return framed(_fill(_DETAILS[layout], layout, book), layout, book["title"])


def listing(numbers, layout="old", previous=None, following=None, books=BOOKS):
    rows = "".join(_fill(_ROWS[layout], layout, books[number], number=number) for number in numbers)
    links = "".join(link.format(to) for link, to in zip(_LINKS[layout], (previous, following), strict=True) if to)
    return framed(_LISTS[layout].format(rows=rows, links=links), layout)


def details(numbers, layout="old", change=str):
    """Pages by path. `change` edits the mark-up of each."""
    return {f"/book/{number}": change(detail(BOOKS[number], layout)) for number in numbers}


def lists(pages, layout="old", change=str, address=lambda page: f"/list/{page + 1}"):
    """A chain of pages with five books each."""
    return {
        address(page): change(
            listing(
                range(page * 5, page * 5 + 5),
                layout,
                address(page - 1) if page - 1 in pages else None,
                address(page + 1) if page + 1 in pages else None,
            )
        )
        for page in pages
    }


def renaming(old, new):
    return lambda html: html.replace(f'class="{old}"', f'class="{new}"')
