"""Sample data. Every product, maker, author and conference here is made up."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from random import Random


@dataclass(frozen=True)
class Product:
    name: str
    department: str
    brand: str
    sku: str
    price: Decimal
    stock: int
    released: date
    description: tuple[str, str, str]
    """The middle part is shown in bold or italics."""
    tags: list[str]
    warranty: str | None
    weight: int
    reviews: int
    hue: int

    @property
    def path(self) -> str:
        return "/shop/product/" + self.name.lower().replace(" ", "-")

    @property
    def image(self) -> str:
        return f"/media/{self.sku.lower()}.svg"


@dataclass(frozen=True)
class Paper:
    ee: str | None
    authors: list[str]
    title: str
    conference: str
    pages: str


_GOODS = {
    "Kitchen": "Teapot,Toaster,Soup Ladle,Egg Timer,Pepper Mill,Waffle Iron,Bread Bin,Kettle",
    "Garden": "Watering Can,Wheelbarrow,Hammock,Sundial,Bird Bath,Rake,Deck Chair,Lantern",
    "Study": "Desk Lamp,Fountain Pen,Globe,Bookend,Stapler,Notebook,Inkwell,Telescope",
    "Travel": "Umbrella,Suitcase,Compass,Tent,Flask,Rucksack,Pocket Map,Sleeping Bag",
    "Workshop": "Hammer,Spirit Level,Tape Measure,Ladder,Oil Can,Workbench,Hand Drill,Toolbox",
}
_TRAITS = "Levitating,Invisible,Self-Folding,Bottomless,Whistling,Moonlit,Clockwork,Weightless,Polite,Time-Travelling"
_BRANDS = "Madeup & Sons,Figment Works,Notreal Supply,Imaginary Goods Co.,Pretendo,Fable Forge"
_TAGS = "handmade,gift idea,solar,foldable,waterproof,quiet,limited run,recycled,enchanted,compact,heirloom"
_MATERIALS = "spun moonlight,recycled thunder,polished fog,dragon-proof brass,woven echoes,pressed stardust"
_CLAIMS = [
    "It hums when rain is on the way.",
    "Works best on the second Tuesday of the month.",
    "Returns home by itself if left on a train.",
    "Tested for a year by a panel of garden gnomes.",
    "Shrinks to pocket size when nobody is looking.",
    "Keep it away from mirrors and curious cats.",
]


def _products(rng: Random) -> list[Product]:
    goods = [(department, good) for department, names in _GOODS.items() for good in names.split(",")]
    rng.shuffle(goods)
    return [
        Product(
            name=f"{rng.choice(_TRAITS.split(','))} {good}",
            department=department,
            brand=rng.choice(_BRANDS.split(",")),
            sku=f"{department[:3].upper()}-{number}",
            price=rng.randint(*rng.choice([(6, 60), (6, 60), (60, 400), (400, 1900)]))
            + Decimal(rng.choice(["0.00", "0.50", "0.95", "0.99"])),
            stock=rng.randint(2, 140),
            released=date(2021, 1, 1) + timedelta(rng.randrange(1400)),
            description=(
                f"{rng.choice(['Our finest', 'An everyday', 'A sturdy', 'The classic'])} {good.lower()}, made from ",
                rng.choice(_MATERIALS.split(",")),
                ". " + " ".join(rng.sample(_CLAIMS, 2)),
            ),
            tags=rng.sample(_TAGS.split(","), rng.randint(1, 4)),
            warranty=rng.choice([None, None, "6 months", "2 years", "5 years"]),
            weight=rng.randint(40, 990),
            reviews=rng.randint(2, 140),
            hue=rng.randrange(360),
        )
        for (department, good), number in zip(goods, rng.sample(range(1000, 10000), len(goods)), strict=True)
    ]


_FIRST_NAMES = "Ada,Basil,Cora,Dmitri,Elif,Femi,Greta,Hugo,Inés,Jun,Kavya,Lars T.,Mina R.,Noor"
_SURNAMES = "Example,Sample,Placeholder,Mustermann,Fictive,Notreal,Madeup,Pseudonym,Ejemplo,Dummy,Nobody,Figment"
_METHODS = "A Lazy Algorithm for,Towards,On the Limits of,Lessons from,A Calculus of,Scaling Up,Rethinking"
_TOPICS = "Teapot Sorting,Dragon Scheduling,Sock Matching,Rainbow Compression,Daydream Indexing,Gnome Consensus"
_SETTINGS = ["", " in Imaginary Networks", " with Very Small Wizards", " under Moonlight", " (extended abstract)"]


def _papers(rng: Random) -> list[Paper]:
    titles = [f"{m} {t}{s}" for m in _METHODS.split(",") for t in _TOPICS.split(",") for s in _SETTINGS]
    people = [f"{first} {last}" for first in _FIRST_NAMES.split(",") for last in _SURNAMES.split(",")]
    papers = []
    for title in rng.sample(titles, 50):
        start = rng.randint(1, 480)
        papers.append(
            Paper(
                ee=f"https://papers.example/ee/{rng.randrange(10**4, 10**5)}" if rng.random() < 0.7 else None,
                authors=rng.sample(people, rng.randint(1, 4)),
                title=title,
                conference=f"{rng.choice(['FAKECONF', 'SIGMYTH', 'NOTREAL', 'IMAGINE'])} {rng.randint(1994, 2001)}",
                pages=f"{start}-{start + rng.randint(3, 15)}" if rng.random() < 0.85 else str(start),
            )
        )
    return papers


PRODUCTS = _products(Random(1))
PAPERS = _papers(Random(2))
