from itertools import islice

import pytest
from parsel import Selector

from scrapy_selfheal.page.tree import parse
from scrapy_selfheal.wrapper.classifier import NAMES, NONE, features, train_classifier
from scrapy_selfheal.wrapper.extract import extract
from scrapy_selfheal.wrapper.induce import relearn
from scrapy_selfheal.wrapper.samples import Sample
from scrapy_selfheal.wrapper.scan_rules import Stream, induce_scan_rules
from scrapy_selfheal.wrapper.suggestions import as_code, suggest
from tests.learning import each, lamps, learn_from, page_of, texts

ROW = '<li class="lamp"><h3>{name}</h3><p class="by">{maker}</p><b class="cost">{price}</b><i>{added}</i></li>'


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
    assert len(NAMES) == len(features("")) >= 45
    for text in ("Anna Berg", "Анна Берг", "Άννα Μπεργκ"):
        assert dict(zip(NAMES, features(text), strict=True))["proper names"] == 1
    assert dict(zip(NAMES, features("٢٠٢٣"), strict=True))["integer"]


def test_the_classifier_is_sure_only_of_what_holds_on_unseen_strings():
    records = lamps(1, 60)
    strings = [(record["price"], "price") for record in records]
    strings += [(record["maker"], "even" if n % 2 else "odd") for n, record in enumerate(records)]
    classifier = train_classifier(strings)
    label, accuracy = classifier.best("$77.25")
    assert (label, accuracy > 0.9) == ("price", True)
    assert classifier.confidence("$77.25", "odd") < 0.05
    # An unpruned tree tells these two arbitrary labels apart perfectly on its own training strings.
    assert sum(classifier.best(record["maker"])[1] for record in lamps(2, 40)) / 40 < 0.7


def test_a_wrapper_from_one_page_reads_other_pages():
    wrapper = learn_from((page_of(f"<ul>{each(ROW, lamps(1))}</ul>"), lamps(1)))
    assert texts(extract(wrapper, page_of(f"<ul>{each(ROW, lamps(2, 3))}</ul>").root).rows) == lamps(2, 3)


def test_no_rule_quotes_a_value():
    body = "<div><div><h5>{name}</h5><p>{maker}</p><strong>{price}</strong><p>{added}</p></div></div>"
    first, second = lamps(1, 2)
    wrapper = learn_from((page_of(body.format(**first)), [first]))
    assert texts(extract(wrapper, page_of(body.format(**second)).root).rows) == [second]


def test_all_links_but_the_last_can_be_one_field():
    row = '<li><a href="/x">{name}</a> <a href="/x">{maker}</a> <a href="/x">{added}</a></li>'

    def items(seed):
        return [{"who": [record["name"], record["maker"]], "when": record["added"]} for record in lamps(seed)]

    wrapper = learn_from((page_of(each(row, lamps(1))), items(1)))
    assert texts(extract(wrapper, page_of(each(row, lamps(2))).root).rows) == items(2)


def test_records_are_not_tied_to_a_table_of_contents():
    def page(seed):
        contents = each("<li><a href='#'>{name}</a></li>", lamps(seed))
        return page_of(f"<ul>{contents}</ul>" + each("<section><h3>{name}</h3><p>{maker}</p></section>", lamps(seed)))

    def items(seed):
        return [{"name": record["name"], "maker": record["maker"]} for record in lamps(seed)]

    assert texts(extract(learn_from((page(1), items(1))), page(2).root).rows) == items(2)


def relabelled(wrapper, html):
    sample = Sample.of_rows(html, "https://example.com/list", [], [])
    found = extract(wrapper, sample.page.root)
    heads = [sample.page.index[head] for head in found.heads]
    return Sample.of_rows(html, "https://example.com/list", heads, found.located(sample.page))


def test_selectors_rest_on_what_lasts_and_run_in_plain_parsel():
    card = (
        '<div class="css-1x9k2f" data-testid="lamp"><h3 class="sc-aXZVg">{name}</h3>'
        '<p class="mt-2 text-sm"><b>Maker:</b> <span>{maker}</span></p>'
        '<p class="mt-2 text-sm"><b>Added:</b> <span>{added}</span></p>'
        '<i class="kQpWz" itemprop="price">{price}</i></div>'
    )
    wrapper = learn_from((page_of(each(card, lamps(1))), lamps(1)))
    lines = as_code(suggest(wrapper, [relabelled(wrapper, each(card, lamps(1)))]))
    assert not any(name in line for line in lines.values() for name in ("css-1x9k2f", "aXZVg", "kQpWz", "mt-2"))
    assert "Maker" in lines["maker"]
    assert lines["price"] == """record.css('i[itemprop="price"]::text').get()"""
    loop = lines.pop("(records)").removesuffix(":")
    fields = ", ".join(f"{name!r}: {line}" for name, line in lines.items())
    assert eval(f"[{{{fields}}} {loop}]", {"response": Selector(text=each(card, lamps(2)))}) == lamps(2)


def test_a_repair_keeps_the_content_model_that_the_spider_taught():
    taught = learn_from((page_of(f"<ul>{each(ROW, lamps(1))}</ul>"), lamps(1)))
    html = "<ul>{}</ul>".format(each(ROW, [{**record, "price": "ask us"} for record in lamps(2)]))
    repaired = relearn([relabelled(taught, html)], taught).wrapper
    assert texts(extract(repaired, parse(html)).rows)[0]["price"] == "ask us"
    assert repaired.by_name["price"].original_values == taught.by_name["price"].original_values
    assert repaired.classifier == taught.classifier
