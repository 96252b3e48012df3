"""A small bookshop in two layouts."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape

import scrapy

WORDS = (  # noqa: SIM905
    "amber bridge cedar dawn ember fjord garden harbour island juniper kestrel lantern meadow north orchard pebble "
    "quarry river summit timber valley willow winter marble copper thunder silver hollow"
).split()
FIRST_NAMES = ("Ada", "Bruno", "Chloé", "Dmitri", "Elif", "Farid", "Greta", "Hiro", "Inés", "Jonas", "Kofi")
LAST_NAMES = ("Okafor", "Lindqvist", "Moreau", "Tanaka", "Novak", "Haddad", "Brennan", "Silva", "Weiss")
TAGS = ("travel", "history", "poetry", "science", "cooking", "memoir", "crime", "nature")
RATINGS = ("One", "Two", "Three", "Four", "Five")
SHELVES = ("Fiction", "Reference", "Antiquarian")


@dataclass
class Book:
    id: int
    title: str
    author: str
    price: float
    published: datetime
    copies: int
    rating: str
    tags: list
    blurb: tuple  # the words before, in and after its emphasis
    publisher: str | None
    reviews: int
    on_sale: bool
    editions: list  # binding, pages, and a note or None

    @property
    def path(self):
        return f"/book/{self.title.lower().replace(' ', '-')}_{self.id}/"


def make_book(number):
    rng = random.Random(number)
    bindings = rng.sample(("Hardback", "Paperback", "Large print"), 2 + number % 2)
    return Book(
        id=4100 + number,
        title=" ".join(rng.sample(WORDS, rng.randint(2, 3))).title(),
        author=f"{rng.choice(FIRST_NAMES)} {rng.choice(LAST_NAMES)}",
        price=rng.randint(500, 9000) / 100 + 1200 * (number % 4 == 0),
        published=datetime(2019, 1, 13, 8, 5) + timedelta(days=rng.randint(0, 1500), minutes=rng.randint(0, 600)),
        copies=0 if number % 3 == 0 else rng.randint(12, 50),
        rating=RATINGS[number % 5],
        tags=rng.sample(TAGS, (2, 3, 0, 1, 2)[number % 5]),
        blurb=tuple(" ".join(rng.sample(WORDS, size)) for size in (4, 6, 3)),
        publisher=None if number % 4 == 1 else f"{rng.choice(WORDS).title()} Press",
        reviews=0 if number % 4 == 2 else rng.randint(3, 2500),
        on_sale=number % 3 == 1,
        editions=[
            (each, rng.randint(120, 900), "Signed" if n == 1 and number % 3 else None)
            for n, each in enumerate(bindings)
        ],
    )


def books(first, count):
    return [make_book(number) for number in range(first, first + count)]


def blurb(book, tag):
    before, stressed, after = book.blurb
    return f"A tale of {before} &amp; <{tag}>{stressed}</{tag}> and {after}."


def stock(book):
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
      <p class="stock">{stock(book)}</p>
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
        <span class="tile-stock">{stock(book)}</span>
      </div>
      <dl>
        <dt>Published</dt><dd class="when">{book.published:%b} {book.published.day}, {book.published.year}</dd>
        {f'<dt>Publisher</dt><dd class="tile-publisher">{book.publisher}</dd>' if book.publisher else ""}
      </dl>
      {f'<small class="tile-reviews">{book.reviews} reviews</small>' if book.reviews else ""}
      <div class="tile-tags">{" ".join(f'<a href="/tag/{tag}">{tag}</a>' for tag in book.tags)}</div>
      <div class="formats">{editions}</div>
    </section>"""


def old_page(title, body):
    return f"""<html><head><title>{title} | Quill Books</title></head><body>
      <nav><a href="/">Home</a> <a href="/about">About us</a></nav>
      <div id="content">{body}</div><footer>Quill Books, since the flood</footer></body></html>"""


def new_page(title, body):
    return f"""<html><head><title>{title} – Quill Books</title></head><body>
      <nav class="bar"><a href="/">Start</a> <a href="/help">Help</a></nav>
      <main class="wrap">{body}</main><footer class="end">Quill Books</footer></body></html>"""


def list_pages(layout, first=0, record=None):
    pages = {}
    for n, shelf in enumerate(SHELVES):
        shown = books(first + 6 * n, 6)
        if layout == "old":
            records = "".join((record or old_record)(book, "h3") for book in shown)
            page = old_page(shelf, f'<h1>{shelf}</h1><div class="books">{records}</div>')
        else:
            records = "".join((record or new_record)(book, "h2") for book in shown)
            page = new_page(shelf, f'<h1 class="lead">{shelf}</h1><div class="grid">{records}</div>')
        pages[f"/shelf/{shelf.lower()}?page={n + 1}"] = page
    return pages


def detail_pages(layout, first=0, record=None):
    page, usual = (old_page, old_record) if layout == "old" else (new_page, new_record)
    return {book.path: page(book.title, (record or usual)(book, "h1")) for book in books(first, 10)}


class Shop(scrapy.Spider):
    name = "books"
