from scrapy_selfheal.page.tree import PageTree, parse
from scrapy_selfheal.recovery.next_link import find_next_link
from tests.learning import learn_from, page_of, texts


def test_the_namespace_of_an_xhtml_page_is_not_taken_for_a_link():
    wrapper = learn_from((page_of('<a href="/list?page=2">Next</a>'), [{"url": "/list?page=2"}]))
    html = '<html xmlns="http://www.w3.org/1999/xhtml"><body><a rel="next" href="/list?page=3">Older</a></body></html>'
    found = find_next_link(wrapper.fields[0], PageTree(parse(html), "https://example.com/list?page=2"), lambda _: True)
    assert texts(found.rows) == [{"url": "/list?page=3"}]
