"""A small bookshop in three layouts: `old`, `new` (renamed and moved), and `alien`, with a decoy for each value."""

from html import escape

TITLES = ["The Café at Dawn", "Winter Ledger", "A Map of Small Rivers", "Salt and Señoras", "Night Trains North"]
TITLES += ["Gardens Under Glass", "The Ninth Lighthouse", "Paper Boats", "Letters from the Moor", "Übermorgen"]
TITLES += ["An Orchard in March", "The Quiet Forge"]
AUTHORS = ["Zoé Marchand", "Tom Ash", "Ingrid Holm", "Raúl Peña", "Mary Okafor", "Li Wen"]
TAGS = ["travel", "history", "poetry", "crime", "nature"]
BOOKS = [
    {
        "title": title,
        "author": AUTHORS[n % 6],
        "price": round(7.25 + n * 3.15, 2),
        "code": f"BK-{4100 + n * 37}",
        "tags": [TAGS[(n + k) % 5] for k in range(2 + n % 2)],
    }
    for n, title in enumerate(TITLES)
]

_FRAME = """<!DOCTYPE html>
<html><head><meta charset="utf-8"><title>{title}</title></head>
<body>
<nav><a href="/">Home</a> <a href="/about">About us</a></nav>
{body}
<footer>Open all week</footer>
</body></html>
"""
_DETAIL = {
    "old": """<div class="book">
<h1 class="title">{title}</h1>
<p class="byline">by <span class="author">{author}</span></p>
<table class="facts">
<tr><th>Price</th><td class="price">${price:.2f}</td></tr>
<tr><th>Code</th><td class="code">{code}</td></tr>
</table>
<ul class="tags">{tags}</ul>
</div>""",
    "new": """<main><section class="product">
<h1 class="product-name">{title}</h1>
<p class="credit">by <span class="writer">{author}</span></p>
<dl class="specs"><dt>Price</dt><dd class="cost">${price:.2f}</dd><dt>Code</dt><dd class="sku">{code}</dd></dl>
<ul class="topics">{tags}</ul>
</section></main>""",
}
_ALIEN = """<div id="x">
<q>Rather good</q><q>Rather long</q><q>Not for children</q><q>Signed copy</q><q>Few are left</q><q>Gift wrap</q>
<i class="a">{other[title]}</i><i class="b">{other[author]}</i><i class="c">${other[price]:.2f}</i>
<i class="d">{other[code]}</i>
<i class="e">{title}</i><i class="f">{author}</i><i class="g">${price:.2f}</i><i class="h">{code}</i>
<menu>{tags}</menu>
</div>"""
_ROW = {
    "old": '<li class="book"><h3><a href="/book/{n}">{title}</a></h3><span class="author">{author}</span>'
    '<span class="price">${price:.2f}</span></li>',
    "new": '<li class="card"><h2><a href="/book/{n}">{title}</a></h2><em class="writer">{author}</em>'
    '<b class="cost">${price:.2f}</b><s class="was">${was:.2f}</s></li>',
}


def detail(book, layout="old"):
    values = {key: escape(value) if isinstance(value, str) else value for key, value in book.items()}
    values["tags"] = "".join(f"<li>{tag}</li>" for tag in book["tags"])
    if layout == "alien":
        other = BOOKS[(BOOKS.index(book) + 5) % len(BOOKS)]
        return _FRAME.format(title="Books", body=_ALIEN.format(other=other, **values))
    return _FRAME.format(title=f"{values['title']} | Books", body=_DETAIL[layout].format(**values))


def listing(books, layout="old"):
    rows = "\n".join(_ROW[layout].format(n=BOOKS.index(book), was=book["price"] + 2, **book) for book in books)
    return _FRAME.format(title="Books", body=f'<h1>All books</h1>\n<ul class="{layout}-shelf">\n{rows}\n</ul>')


def row(book):
    return {key: book[key] for key in ("title", "author", "price")}


def pages(layout, books=BOOKS):
    return {f"/book/{n}": detail(book, layout) for n, book in enumerate(books)}


def list_pages(layout):
    return {f"/shelf/{n}": listing(BOOKS[n * 4 : n * 4 + 4], layout) for n in range(3)}
