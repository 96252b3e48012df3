"""`patch` and `learn` try every way of restoring, and the next crawl starts with the one that works."""

PAGE = '<html><body><h2>Books</h2><h1>Emma</h1><p class="by">Austen</p><p class="price">12.50</p></body></html>'
OLD, NEW = {"/emma": PAGE}, {"/emma": PAGE.replace('"price"', '"cost"')}
SPIDER = """
from scrapy import Spider

class Books(Spider):
    name = "books"
    start_urls = URLS

    def parse(self, response):
        price = response.css(".price::text")
        assert "restored" not in response.flags or len(response.selector.root.find("body")) > 4  # only a graft will do
        yield {"title": response.css("h1::text").get()[::-1], "half": float(price.get()) / 2.5}
"""
RIGHT = [{"title": "ammE", "half": 5.0}]


def test_patch_finds_the_way_that_works(project):
    project.site.pages = OLD
    project.write("shop/spiders.py", SPIDER)
    assert project.crawl(OLD) == RIGHT
    assert not project.crawl(NEW)
    assert ".cost::text" in project.json("patch")["diff"]


def test_learn_finds_the_way_that_works(project):
    project.site.pages = OLD
    project.write("shop/spiders.py", SPIDER)
    project.write("saved/emma.html", OLD["/emma"])
    project.write("saved/emma-now.html", NEW["/emma"])
    project.scrapy("selfheal", "learn", "books/parse", "saved")
    assert project.crawl(NEW) == RIGHT
