"""A value that we cannot know stays out of a healed item, however regular it looked."""

from datetime import UTC, datetime
from hashlib import md5

from tests.sites import FILL_IN
from tests.sites.catalogue import stock
from tests.sites.shop import Shop, detail_pages, list_pages, new_record, old_record

TITLE = "h3 a::text, h1 a::text"


def basics(book):
    return {"title": book.css(TITLE).get(), "author": book.css(".author::text").get().strip()[3:]}


def by_title(result):
    return {item["title"]: item for item in result.items}


class Stamped(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                **basics(book),
                "seen_at": datetime.now(UTC).isoformat(),
                "seen_on": datetime.now(UTC).strftime("%A"),
                "digest": md5(book.get().encode()).hexdigest(),
            }


def test_a_timestamp_or_hash_is_named_once_and_never_invented(story):
    learned = story.learn(Stamped, list_pages("old"))
    for name in ("seen_at", "seen_on", "digest"):
        assert sum(f"'{name}'" in message for message in learned.messages()) == 1
    healed = story.crawl(Stamped, list_pages("new", first=40), FILL_IN)
    assert [list(item) for item in healed.items] == [["title", "author"]] * 18


class Steady(Shop):
    """Each of these has one value on the pages that it learns from, and the code spells that value out."""

    def parse(self, response):
        for book in response.css("article.book"):
            item = basics(book)
            item["state"] = "used" if book.css(".second-hand") else "new"
            item["boxed"] = bool(book.css(".slipcase"))
            item["volumes"] = len(book.css(".volume")) or 1
            item["lane"] = "post"
            if book.css(".heavy"):
                item["lane"] = "freight"
            yield item


def test_a_value_that_only_looked_constant_is_the_callbacks_to_compute(story):
    def worn(book, heading):
        return old_record(book, heading).replace("</article>", '<i class="second-hand"></i></article>')

    def renamed(book, heading):
        return worn(book, heading).replace('class="book"', 'class="volume-card"')

    story.learn(Steady, list_pages("old"))
    wanted = story.crawl(Steady, list_pages("old", first=40, record=worn), addon=False)
    assert {item["state"] for item in wanted.items} == {"used"}
    assert by_title(story.crawl(Steady, list_pages("old", first=40, record=renamed))) == by_title(wanted)


def grade(name):
    return ["Zero", "One", "Two", "Three", "Four", "Five", "Six"].index(name)


class Graded(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                **basics(book),
                "rating": grade(book.css(".star-rating::attr(class)").get().split()[-1]),
                "in_stock": book.css(".stock::text").get().startswith("In stock"),
            }


def test_a_look_up_gives_nothing_for_a_key_that_it_has_not_seen(story):
    def record(book, heading):
        html = new_record(book, heading)
        return html.replace("stars One", "stars Six").replace("In stock", "In stock soon") if book.id == 4140 else html

    story.learn(Graded, list_pages("old"))
    right = {book.title: (grade(book.rating), book.copies > 0) for book in stock(40, 18)}
    right["Juniper Willow"] = (None, None)
    # Recovery may doubt a whole column for its odd key. The repaired wrapper gives every key that it knows.
    for item in story.crawl(Graded, list_pages("new", first=40, record=record)).items:
        rating, in_stock = right[item["title"]]
        assert item["rating"] in (None, rating)
        assert item["in_stock"] in (None, in_stock)
    story.crawl(Graded, list_pages("new", first=40))
    repaired = story.crawl(Graded, list_pages("new", first=40, record=record))
    assert {item["title"]: (item["rating"], item["in_stock"]) for item in repaired.items} == right


class Stocked(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                **basics(book),
                "in_stock": "In stock" in book.css(".stock::text").get(default=""),
                "reviews": int(book.css(".reviews::text").re_first(r"[\d,]+", default="0").replace(",", "")),
                "price": book.css(".price::text").get(default="on request"),
            }


def test_the_defaults_that_dead_selectors_give_are_replaced(story):
    def renamed(book, heading):
        html = old_record(book, heading).replace('"stock"', '"stock-level"').replace('"reviews"', '"reviews-count"')
        return html.replace('"price"', '"price-now"')

    story.learn(Stocked, list_pages("old"))
    wanted = story.crawl(Stocked, list_pages("old", first=40), addon=False)
    for _ in range(2):
        healed = story.crawl(Stocked, list_pages("old", first=40, record=renamed))
        assert by_title(healed) == by_title(wanted)


class Reviewed(Shop):
    def parse(self, response):
        yield {**basics(response), "reviews": int(response.css(".reviews::text").re_first(r"\d+", default="0"))}


def test_a_real_zero_is_no_sign_of_a_change(story):
    def record(book, heading):
        book.reviews = 0 if book.id % 2 else book.reviews % 1000
        html = old_record(book, heading)
        return html.replace(
            '<div class="blurb">', '<p class="reviews">0 reviews</p>' * (book.id % 4 == 1) + '<div class="blurb">'
        )

    story.learn(Reviewed, detail_pages("old", record=record))
    again = story.crawl(Reviewed, detail_pages("old", first=40, record=record))
    assert again.warnings == []
    assert again.stats["selfheal/pages/healthy"] == 10
