"""Pages behind a login. Every secret, and nothing else, starts with MARK."""

from hashlib import sha256

from scrapy import Request, Spider

from .catalogue import stock
from .layouts import framed

MARK = "Zq81kLm"
API_KEY, PARTNER_KEY, SCRIPT_KEY = (f"{MARK}{word}0099887766" for word in ("api", "partner", "script"))

OLD = """<h1>{title}</h1><span class="price">{price}</span>
<a class="file" href="/file/{number}?signature={signature}">Download</a>
<form id="buy"><input type="hidden" name="product_id" value="{product}">
<input value="{form}" type="hidden" name="csrf_token"></form>"""
NEW = """<h1>{title}</h1><em class="cost">{price}</em>
<a class="download" href="/file/{number}?signature={signature}">Download</a>
<form id="order"><input type="hidden" name="product_id" value="{product}">
<input value="{form}" type="hidden" name="csrf_token"></form>"""
SCRIPT = f'<script>window.apiKey = "{SCRIPT_KEY}"; start("{API_KEY}")</script>'


def record(number):
    book, digest = stock(number, 1)[0], sha256(b"%d" % number).hexdigest()
    secrets = {"signature": MARK + digest[:20], "form": MARK + digest[20:]}
    return {"title": book.title, "price": f"${book.price:.2f}", "product": f"P-{7000 + 13 * number}", **secrets}


def page(number, layout):
    return framed(layout.format(number=number, **record(number)) + SCRIPT, title="Account")


def serve(site, numbers, layout):
    site.pages = {f"/book/{number}?key={API_KEY}": page(number, layout) for number in numbers}
    return site.urls()


class Account(Spider):
    name = "account"
    partner_key = PARTNER_KEY

    async def start(self):
        for url in self.start_urls:
            yield Request(url, meta={"shelf": "novels"})

    def parse(self, response):
        yield {
            "title": response.css("h1::text").get(),
            "price": response.css(".price::text").get(),
            "file": response.css("a.file::attr(href)").get(),
            "product": response.css("#buy [name=product_id]::attr(value)").get(),
            "form": response.css("#buy [name=csrf_token]::attr(value)").get(),
            "partner": self.partner_key,
            "url": response.url,
        }


def right(site, numbers):
    return [
        {key: own[key] for key in ("title", "price", "product", "form")}
        | {"file": f"/file/{number}?signature={own['signature']}", "partner": PARTNER_KEY}
        | {"url": f"{site.url}/book/{number}?key={API_KEY}"}
        for number, own in zip(numbers, map(record, numbers), strict=True)
    ]
