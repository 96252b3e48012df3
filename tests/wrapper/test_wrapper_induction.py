from itertools import islice

import pytest
from parsel import Selector

from scrapy_selfheal.page.tree import parse
from scrapy_selfheal.wrapper.classifier import NONE, features, train_classifier
from scrapy_selfheal.wrapper.extract import extract
from scrapy_selfheal.wrapper.induce import induce_anew
from scrapy_selfheal.wrapper.rules import compiled
from scrapy_selfheal.wrapper.samples import Sample, most_telling
from scrapy_selfheal.wrapper.scan_rules import Stream, induce_scan_rules
from scrapy_selfheal.wrapper.suggestions import as_code, suggest
from tests.learning import each, learn_from, page_of, texts
from tests.sites.catalogue import entries

ROW = '<li class="book"><h3>{title}</h3><p class="by">{editor}</p><b class="cost">{price}</b><i>{added}</i></li>'


def rules_of(body, labels, forward=True):
    stream = Stream(page_of(body), ())
    every = [labels.get(ref.text, NONE) for ref in stream.strings]
    return stream, every, induce_scan_rules([(stream, every)], forward)


def tokens_needed(rules, stream, labels, text, forward=True):
    number = [ref.text for ref in stream.strings].index(text)
    return next(n for n in range(1, 12) if rules.label(islice(stream.context(number, labels, forward), n)) is not None)


@pytest.mark.parametrize("forward", [True, False])
def test_scan_rules_reproduce_their_labels(forward):
    body = "<p><b>Red</b><i>one</i><i>uno</i></p><p><b>Blue</b><i>two</i><i>dos</i></p>"
    labels = {"Red": "colour", "Blue": "colour", "one": "english", "two": "english", "uno": "other", "dos": "other"}
    stream, every, rules = rules_of(body, labels, forward)
    assert [rules.label(stream.context(n, every, forward)) for n in range(len(every))] == every


def test_a_prefix_is_only_as_long_as_it_must_be():
    stream, every, rules = rules_of("<p><b>Red</b><i>one</i><i>uno</i></p>", {"Red": "a", "one": "b", "uno": "c"})
    assert tokens_needed(rules, stream, every, "Red") == 2  # the kind of string, and <b>
    assert tokens_needed(rules, stream, every, "uno") == 3


def test_a_rule_may_depend_on_the_label_before_it():
    body = "<p><i>a</i><i>b</i><i>c</i></p>"
    stream, every, rules = rules_of(body, {"a": "first", "b": "second", "c": "third"})
    number = every.index("third")
    assert rules.label(stream.context(number, every, True)) == "third"
    skipped = [None if label == "second" else label for label in every]
    assert rules.label(stream.context(number, skipped, True)) is None


def test_there_are_more_features_than_the_paper_has_and_they_hold_in_any_script():
    proper_names, integer = 43, 54  # stored trees refer to features by index, so these never move
    assert len(features("")) >= 45
    for text in ("Anna Berg", "Анна Берг", "Άννα Μπεργκ"):
        assert (features(text)[proper_names], features(text.lower())[proper_names]) == (1, 0)
    assert (features("٢٠٢٣")[integer], features("٢٠٢٣ م")[integer]) == (True, False)


def test_the_classifier_is_sure_only_of_what_holds_on_unseen_strings():
    records = entries(1, 60)
    strings = [(record["price"], "price") for record in records]
    strings += [(record["editor"], "even" if n % 2 else "odd") for n, record in enumerate(records)]
    classifier = train_classifier(strings)
    label, accuracy = classifier.best("$77.25")
    assert (label, accuracy > 0.9) == ("price", True)
    assert classifier.confidence("$77.25", "odd") < 0.05
    # An unpruned tree tells these two arbitrary labels apart perfectly on its own training strings.
    assert sum(classifier.best(record["editor"])[1] for record in entries(2, 40)) / 40 < 0.7


def test_a_wrapper_from_one_page_reads_other_pages():
    wrapper = learn_from((page_of(f"<ul>{each(ROW, entries(1))}</ul>"), entries(1)))
    assert texts(extract(wrapper, page_of(f"<ul>{each(ROW, entries(2, 3))}</ul>").root).rows) == entries(2, 3)


def test_no_rule_quotes_a_value():
    body = "<div><div><h5>{title}</h5><p>{editor}</p><strong>{price}</strong><p>{added}</p></div></div>"
    first, second = entries(1, 2)
    wrapper = learn_from((page_of(body.format(**first)), [first]))
    assert texts(extract(wrapper, page_of(body.format(**second)).root).rows) == [second]


def test_all_links_but_the_last_can_be_one_field():
    row = '<li><a href="/x">{title}</a> <a href="/x">{editor}</a> <a href="/x">{added}</a></li>'

    def items(seed):
        return [{"who": [record["title"], record["editor"]], "when": record["added"]} for record in entries(seed)]

    wrapper = learn_from((page_of(each(row, entries(1))), items(1)))
    assert texts(extract(wrapper, page_of(each(row, entries(2))).root).rows) == items(2)


def test_records_are_not_tied_to_a_table_of_contents():
    def page(seed):
        contents = each("<li><a href='#'>{title}</a></li>", entries(seed))
        return page_of(
            f"<ul>{contents}</ul>" + each("<section><h3>{title}</h3><p>{editor}</p></section>", entries(seed))
        )

    def items(seed):
        return [{"title": record["title"], "editor": record["editor"]} for record in entries(seed)]

    assert texts(extract(learn_from((page(1), items(1))), page(2).root).rows) == items(2)


def relabelled(wrapper, html):
    sample = Sample.of_rows(html, "https://example.com/list", [], [])
    found = extract(wrapper, sample.page.root)
    heads = [sample.page.index[head] for head in found.heads]
    return Sample.of_rows(html, "https://example.com/list", heads, found.located(sample.page))


def test_selectors_rest_on_what_lasts_and_run_in_plain_parsel():
    card = (
        '<div class="css-1x9k2f" data-testid="book"><h3 class="sc-aXZVg">{title}</h3>'
        '<p class="mt-2 text-sm"><b>Editor:</b> <span>{editor}</span></p>'
        '<p class="mt-2 text-sm"><b>Added:</b> <span>{added}</span></p>'
        '<i class="kQpWz" itemprop="price">{price}</i></div>'
    )
    wrapper = learn_from((page_of(each(card, entries(1))), entries(1)))
    lines = as_code(suggest(wrapper, [relabelled(wrapper, each(card, entries(1)))]))
    assert not any(name in line for line in lines.values() for name in ("css-1x9k2f", "aXZVg", "kQpWz", "mt-2"))
    assert "Editor" in lines["editor"]
    assert lines["price"] == """record.css('i[itemprop="price"]::text').get()"""
    loop = lines.pop("(records)").removesuffix(":")
    fields = ", ".join(f"{name!r}: {line}" for name, line in lines.items())
    assert eval(f"[{{{fields}}} {loop}]", {"response": Selector(text=each(card, entries(2)))}) == entries(2)


def test_a_repair_from_cells_of_one_line_still_reads_only_the_first_line():
    two_lines = ROW.replace("{editor}", "{editor}<br>(guest)")
    taught = learn_from((page_of(f"<ul>{each(two_lines, entries(1))}</ul>"), entries(1)))
    one_line = learn_from((page_of(f"<ul>{each(ROW, entries(1))}</ul>"), entries(1)))
    repaired = induce_anew([relabelled(one_line, f"<ul>{each(ROW, entries(2))}</ul>")], taught).content
    assert texts(extract(repaired, parse(f"<ul>{each(two_lines, entries(3))}</ul>")).rows) == entries(3)


def test_a_text_that_all_records_share_is_valid_in_its_known_place():
    taught = learn_from(*((page_of(f"<ul>{each(ROW, entries(n))}</ul>"), entries(n)) for n in range(3)))
    records = [{**record, "editor": entries(1)[0]["title"]} for record in entries(4)]
    assert extract(taught, page_of(f"<ul>{each(ROW, records)}</ul>").root).is_valid(0.03)
    moved = ROW.replace('"by"', '"by series"')
    assert not extract(taught, page_of(f"<ul>{each(moved, records)}</ul>").root).is_valid(0.03)


def test_a_repair_keeps_the_content_model_that_the_spider_taught():
    taught = learn_from((page_of(f"<ul>{each(ROW, entries(1))}</ul>"), entries(1)))
    html = "<ul>{}</ul>".format(each(ROW, [{**record, "price": "ask us"} for record in entries(2)]))
    repaired = induce_anew([relabelled(taught, html)], taught).content
    assert texts(extract(repaired, parse(html)).rows)[0]["price"] == "ask us"
    assert repaired.by_name["price"].original_values == taught.by_name["price"].original_values
    assert repaired.classifier == taught.classifier


@pytest.mark.parametrize(
    "xpath",
    [
        "//div//p",
        "//div[@class='a']//p[1]",
        "//div[p[2]]//p[last()]//b",
        "//p[. = 'x//p']/b | //div[@class='a']//div//b/@id",
        "//div//p[position() > 1]",
        "//div[.//b]//*[@id]",
        "//div//text()",
    ],
)
def test_a_compiled_rule_selects_what_its_xpath_does(xpath):
    root = parse('<div class="a"><p>x//p<b></b></p><div><p>1</p><p>2<b id="c">3</b></p></div><p>4</p></div>')
    assert compiled(xpath)(root) == root.xpath(xpath) != []


def test_pages_without_an_optional_field_do_not_crowd_out_those_with_it():
    items = [{"name": f"Lamp {n}", "note": "Signed" if n < 10 else None} for n in range(24)]
    kept = most_telling([Sample.of_items("<p>", f"http://a.test/{n}", [item], {}) for n, item in enumerate(items)])
    assert sum(sample.items[0]["note"] == "Signed" for sample in kept) == 5


def test_the_last_sample_without_a_field_outlasts_those_with_rare_values():
    items = [{"stock": 0, "note": None}, *({"stock": n, "weight": 50 + n, "note": "Signed"} for n in range(12))]
    items = [{"weight": 50} | item for item in items]
    kept = most_telling([Sample.of_items("<p>", f"http://a.test/{n}", [item], {}) for n, item in enumerate(items)])
    assert (len(kept), kept[0].items[0]["note"]) == (10, None)
