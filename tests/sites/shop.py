"""The shop's pages: values to convert, in two layouts."""

from html import escape

from scrapy import Spider

from .catalogue import stock
from .layouts import framed


def blurb(book, tag):
    before, stressed, after = book.blurb
    return f"A tale of {before} &amp; <{tag}>{stressed}</{tag}> and {after}."


def availability(book):
    return f"In stock ({book.copies} available)" if book.copies else "Out of stock"


def old_record(book, heading):
    editions = "".join(
        f'<li><span class="binding">{binding}</span> <span class="pages">{pages} pages</span>'
        + (f' <span class="note">{note}</span>' if note else "")
        + "</li>"
        for binding, pages, note in book.editions
    )
    return f"""<article class="book" data-isbn="978-{book.id * 7919}">
      <img class="cover" src="../covers/{book.id}.jpg?w=200" alt="">
      <{heading}><a href="{book.path}">{escape(book.title)}</a></{heading}>
      {'<span class="sale">Sale</span>' * book.on_sale}
      <p class="author">
        by {book.author}
      </p>
      <p class="star-rating {book.rating}"></p>
      <p class="price">£{book.price:,.2f}</p>
      <p class="stock">{availability(book)}</p>
      <p class="date">Published: <time datetime="{book.published:%Y-%m-%d}">{book.published:%d %B %Y}</time></p>
      {f'<p>Publisher: <span class="publisher">{book.publisher}</span></p>' if book.publisher else ""}
      {f'<p class="reviews">{book.reviews:,} reviews</p>' if book.reviews else ""}
      <div class="blurb"><p>{blurb(book, "em")}</p></div>
      <ul class="tags">{"".join(f'<li><a href="/tag/{tag}">{tag}</a></li>' for tag in book.tags)}</ul>
      <ul class="editions">{editions}</ul>
    </article>"""


def new_record(book, heading):
    """Other tags and classes, another order, decimal commas, and dates the American way."""
    price = f"{book.price:,.2f}".translate(str.maketrans(",.", ".,"))
    editions = "".join(
        f'<div class="format"><b>{binding}</b> <i class="format-pages">{pages} pages</i>'
        + (f' <u class="format-note">{note}</u>' if note else "")
        + "</div>"
        for binding, pages, note in book.editions
    )
    return f"""<section class="tile" data-isbn="978-{book.id * 7919}">
      <header>
        <{heading} class="tile-name"><a href="{book.path}">{escape(book.title)}</a></{heading}>
        <span class="tile-author">by {book.author}</span>
        <span class="stars {book.rating}"></span>
      </header>
      <figure><img src="/media/covers/{book.id}.jpg?w=320" alt=""></figure>
      <div class="tile-text"><p>{blurb(book, "strong")}</p></div>
      <div class="buy">
        <strong class="tile-price">{price} £</strong>
        {'<mark class="ribbon">Sale</mark>' * book.on_sale}
        <span class="tile-stock">{availability(book)}</span>
      </div>
      <dl>
        <dt>Published</dt><dd class="when">{book.published:%b} {book.published.day}, {book.published.year}</dd>
        {f'<dt>Publisher</dt><dd class="tile-publisher">{book.publisher}</dd>' if book.publisher else ""}
      </dl>
      {f'<small class="tile-reviews">{book.reviews} reviews</small>' if book.reviews else ""}
      <div class="tile-tags">{" ".join(f'<a href="/tag/{tag}">{tag}</a>' for tag in book.tags)}</div>
      <div class="formats">{editions}</div>
    </section>"""


def _page(layout, title, body):
    separator = "|" if layout == "old" else "–"
    return framed(body, layout, head=f"<title>{title} {separator} Town Library</title>")


def list_pages(layout, first=0, record=None):
    usual, heading, body = {
        "old": (old_record, "h3", '<h1>{}</h1><div class="books">{}</div>'),
        "new": (new_record, "h2", '<h1 class="lead">{}</h1><div class="grid">{}</div>'),
    }[layout]
    pages = {}
    for n, shelf in enumerate(("Fiction", "Reference", "Antiquarian")):
        records = "".join((record or usual)(book, heading) for book in stock(first + 6 * n, 6))
        pages[f"/shelf/{shelf.lower()}?page={n + 1}"] = _page(layout, shelf, body.format(shelf, records))
    return pages


def detail_pages(layout, first=0, record=None):
    record = record or (old_record if layout == "old" else new_record)
    return {book.path: _page(layout, book.title, record(book, "h1")) for book in stock(first, 10)}


class Shop(Spider):
    name = "books"
