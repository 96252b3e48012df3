"""Every book of the site. All are made up."""

from datetime import datetime, timedelta
from random import Random
from types import SimpleNamespace

_WORDS = (  # noqa: SIM905
    "amber bridge cedar dawn ember fjord garden harbour island juniper kestrel lantern meadow north orchard pebble "
    "quarry river summit timber valley willow winter marble copper thunder silver hollow"
).split()
_FIRST = ("Ada", "Bruno", "Chloé", "Dmitri", "Elif", "Farid", "Greta", "Hiro", "Inés", "Jonas", "Kofi")
_LAST = ("Okafor", "Lindqvist", "Moreau", "Tanaka", "Novak", "Haddad", "Brennan", "Silva", "Weiss")
_SYLLABLES = ("bar", "del", "fin", "gor", "hal", "kas", "lim", "mon", "nar", "pel", "ros", "sun", "tam", "vir")
_TAGS = ("travel", "history", "poetry", "science", "cooking", "memoir", "crime", "nature")


def make_book(number):
    """There is one for every number. Its title, blurb and publisher share their words, so they look alike."""
    rng = Random(number)
    bindings = rng.sample(("Hardback", "Paperback", "Large print"), 2 + number % 2)
    return SimpleNamespace(
        id=4100 + number,
        title=(title := " ".join(rng.sample(_WORDS, rng.randint(2, 3))).title()),
        path=f"/book/{title.lower().replace(' ', '-')}_{4100 + number}/",
        author=f"{rng.choice(_FIRST)} {rng.choice(_LAST)}",
        price=rng.randint(500, 9000) / 100 + 1200 * (number % 4 == 0),
        published=datetime(2019, 1, 13, 8, 5) + timedelta(days=rng.randint(0, 1500), minutes=rng.randint(0, 600)),
        copies=0 if number % 3 == 0 else rng.randint(2, 40),
        rating=("One", "Two", "Three", "Four", "Five")[number % 5],
        tags=rng.sample(_TAGS, (2, 3, 0, 1, 2)[number % 5]),
        blurb=[" ".join(rng.sample(_WORDS, size)) for size in (6, 2, 5)],  # before, in and after its emphasis
        publisher=None if number % 4 == 1 else f"{rng.choice(_WORDS).title()} Press",
        reviews=0 if number % 4 == 2 else rng.randint(3, 2500),
        on_sale=number % 3 == 1,
        editions=[
            (binding, rng.randint(120, 900), "Signed" if n == 1 and number % 3 else None)
            for n, binding in enumerate(bindings)
        ],
        editor=" ".join("".join(rng.sample(_SYLLABLES, 2)).capitalize() for _ in range(2)),
    )


def stock(first, count):
    return [make_book(number) for number in range(first, first + count)]


def entries(seed, count=8):
    """Books as four texts, none of them optional."""
    return [
        {"title": book.title, "editor": book.editor, "price": f"${book.price:.2f}", "added": str(book.published.date())}
        for book in stock(100 * seed, count)
    ]


def _in_series(number):
    dice = Random(number)
    kinds = "Silent Amber Winter Hollow Distant Copper Gentle Broken Northern Hidden Quiet Last".split()  # noqa: SIM905
    nouns = "Harbour Orchard Lantern River Letter Garden Mountain Bridge Voyage Kitchen Island".split()  # noqa: SIM905
    first = dice.choice(("Ada", "Boris", "Clara", "Dmitri", "Elena", "Farid", "Greta", "Hugo", "Ines"))
    return {
        "title": f"The {kinds[number % 12]} {nouns[number % 11]}",
        "author": f"{first} {dice.choice(('Marsh', *_LAST[:5], 'Reyes'))}",
        "price": f"${dice.randrange(10, 60)}.{dice.randrange(10, 99)}",
        "isbn": f"978-{dice.randrange(10**5, 10**6)}-{dice.randrange(100, 999)}",
        "award": f"Winner of the {dice.choice(nouns)} Prize" if number % 3 == 0 else None,
    }


# A series, as the items that its pages give. No two titles are the same.
BOOKS = [_in_series(number) for number in range(120)]

_CLASSICS = ["The Café at Dawn", "Winter Ledger", "A Map of Small Rivers", "Salt and Señoras", "Night Trains North"]
_CLASSICS += ["Gardens Under Glass", "The Ninth Lighthouse", "Paper Boats", "Letters from the Moor", "Übermorgen"]
_CLASSICS += ["An Orchard in March", "The Quiet Forge"]
CLASSICS = [
    {
        "title": title,
        "author": ("Zoé Marchand", "Tom Ash", "Ingrid Holm", "Raúl Peña", "Mary Okafor", "Li Wen")[n % 6],
        "price": round(7.25 + n * 3.15, 2),
        "code": f"BK-{4100 + n * 37}",
        "tags": [(*_TAGS[:3], *_TAGS[6:])[(n + k) % 5] for k in range(2 + n % 2)],
    }
    for n, title in enumerate(_CLASSICS)
]


def books(numbers):
    return [BOOKS[number] for number in numbers]


def by_title(items):
    return sorted(items, key=lambda item: item["title"])
