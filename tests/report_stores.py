"""Stores for the report's tests, made from given pages and items so that they do not depend on recovery."""

from scrapy_selfheal.store.page_types import PageTypeStore, StateUpdate
from scrapy_selfheal.store.state import CrawlRecord, FieldReport, Incident, Version
from scrapy_selfheal.wrapper.samples import Sample
from scrapy_selfheal.wrapper.suggestions import RECORDS, Suggestion

WHEN = "2026-03-04T05:06:07Z"
TEAS = [
    {"name": "Smoked oolong", "price": "12.50"},
    {"name": "Winter jasmine", "price": "8.25"},
    {"name": "Golden needle", "price": "19.00"},
]
SELECTORS = {
    RECORDS: Suggestion("css", "article.tea", many=True),
    "name": Suggestion("css", "h2::text"),
    "price": Suggestion("css", "p.cost::text", r"[\d.]+"),
}


def old_page(teas=TEAS):
    rows = "".join(f"<tr><td class=name>{tea['name']}</td><td class=price>{tea['price']}</td></tr>" for tea in teas)
    return f"<html><body><table>{rows}</table></body></html>"


def new_page(teas=TEAS, head="", before=""):
    cards = "".join(
        f"<article class=tea><h2>{tea['name']}</h2><p class=cost>Only {tea['price']} a tin</p></article>"
        for tea in teas
    )
    return f"<html><head>{head}</head><body>{before}<main>{cards}</main></body></html>"


def add_page_type(store, spider="teas", callback="parse", site="teas.example", *, page=None, crawls=(), **incident):
    """A page type with one incident, which is a repaired change unless the keywords say otherwise."""
    url = f"http://{site}/"
    samples = [Sample.of_items(html, url, TEAS, {}) for html in (old_page(), page or new_page())]
    fields = {
        "name": FieldReport("filled", ["Old name"], ["Smoked oolong"], 0.97, "it is the heading of each record"),
        "price": FieldReport(
            "replaced",
            ["1.00"],
            ["12.50"],
            0.81,
            "it has the same form as before",
            evidence="confirmed on 2 of 3 known records",
        ),
    }

    def apply(state, refs):
        given = {"kind": "change", "status": "repaired", "fields": fields, "repair": 1, "before": refs[0]}
        given |= {"sample": refs[1], "url": url, "opened": WHEN, "seen": WHEN, "pages": 3}
        state.incidents.append(Incident(1, "key", "item:dict", **given | incident))
        status = "pending" if incident.get("status") == "awaiting approval" else "active"
        # A blob that is no wrapper: the report falls back on the samples' own labels.
        repair = Version(1, "item:dict", "repair", status, refs[1].labels, refs[1:], WHEN, list(fields), 1.0)
        repair.selectors = SELECTORS
        state.versions.append(repair)
        state.crawls += [CrawlRecord(f"crawl {n}", f"2026-03-{n:02}T00:00:00Z", c) for n, c in enumerate(crawls, 1)]

    type_store = PageTypeStore(store, spider, callback, site)
    type_store.commit([StateUpdate(apply, samples)])
    return type_store


def busy_page(url):
    """Asks `url` for something in every way that we know of, each under a path of its own."""
    css = f"""
        body {{ background: #ffd url({url}/background) }}
        h2 {{ color: rgb(1, 2, 3); font-family: Tea; background: u\\72l({url}/escaped) }}
        @font-face {{ font-family: Tea; src: url({url}/font) }}
        @media screen {{ main {{ & p {{ background: image-set("{url}/image-set" 1x) }} }} }}
        article {{ --picture: url("{url}/variable"); background: var(--picture); cursor: url({url}/cursor), auto }}
        article::after {{ content: "\\3c /style>\\3c img src={url}/breakout>" }}
    """
    head = f"""
        <base href="{url}/base/"><meta http-equiv="refresh" content="0; url={url}/refresh">
        <link rel="preload" as="image" href="{url}/preload"><link rel="prefetch" href="{url}/prefetch">
        <link rel="modulepreload" href="{url}/module"><link rel="preconnect" href="{url}">
        <link rel="icon" href="{url}/icon">
        <script src="{url}/script"></script><script>document.documentElement.dataset.ran = "script"</script>
        <script type="speculationrules">{{"prefetch": [{{"urls": ["{url}/speculation"]}}]}}</script>
        <style>{css}</style>
    """
    before = f"""
        <img src="{url}/img" srcset="{url}/srcset 1x" onerror="document.documentElement.dataset.ran = 'handler'">
        <picture><source srcset="{url}/source"><img></picture><input type="image" src="{url}/input">
        <iframe src="{url}/iframe"></iframe><iframe srcdoc="<img src={url}/srcdoc>"></iframe>
        <object data="{url}/object"></object><embed src="{url}/embed"></embed>
        <video poster="{url}/poster" src="{url}/video" autoplay></video><audio src="{url}/audio" autoplay></audio>
        <svg onload="fetch('{url}/svg-handler')"><image href="{url}/svg-image"/><use href="{url}/svg-use#a"/></svg>
        <table background="{url}/table"><tr><td style="background: url('{url}/style')">Cell</td></tr></table>
        <noscript><img src="{url}/noscript"><p title="</noscript><img src={url}/reparsed>"></p></noscript>
        <math><mtext><table><mglyph><style><!--</style><img title="--><img src={url}/math>"></table></math>
        <a href="{url}/link" ping="{url}/ping" target="_top">A link</a>
        <form action="{url}/form"><input name="parentElement"><button>Send</button></form>
    """
    return new_page(head=head, before=before)
