from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass
class Product:
    url: str
    name: str
    brand: str
    sku: str
    price: Decimal
    stock: int
    stock_value: Decimal  # computed: no page shows it
    released: date
    image: str
    description: str
    tags: list[str]
    warranty: str | None = None
