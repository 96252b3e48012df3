"""Wrappers as bytes: the same from the same input, and refused only if they could not have been learned."""

import os
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.generator import generate
from scrapy_selfheal.store.base import blob_name
from scrapy_selfheal.store.codec import decode, encode
from scrapy_selfheal.store.validation import check_pattern
from scrapy_selfheal.values.patterns import learn_cuts
from scrapy_selfheal.wrapper.extract import extract
from scrapy_selfheal.wrapper.induce import induce_anew, induce_wrapper
from scrapy_selfheal.wrapper.model import Wrapper
from scrapy_selfheal.wrapper.samples import Sample

SEEDS = range(4)


def wrappers(seed):
    """One learned from a generated site's items, and one from places, as a repair is."""
    pages = generate(seed).pages["before"][:3]
    samples = [Sample.of_items(page.body.decode(), page.url, page.items, {"url": page.url}) for page in pages]
    taught, placed = induce_wrapper(samples).content, []
    for sample in samples:
        found, page = extract(taught, sample.page.root), sample.page
        heads = [page.elements.index(head) for head in found.heads]
        placed.append(Sample.of_rows(sample.html, page.url, heads, found.located(page)))
    return [taught, induce_anew(placed, taught).content]


def names():
    return [blob_name(encode(wrapper), "json") for seed in SEEDS for wrapper in wrappers(seed)]


@settings(max_examples=4, derandomize=True, database=None, deadline=None)
@given(st.integers(10, 10_000))
def test_the_same_input_learns_the_same_wrapper_and_it_reads_back(seed):
    for one, other in zip(wrappers(seed), wrappers(seed), strict=True):
        stored = encode(one)
        assert stored == encode(other) == encode(decode(stored, Wrapper, "It"))


def test_the_hash_seed_does_not_matter(python):
    other = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    root = str(Path(__file__).parents[2])
    script = f"import {__name__} as tests; print(*tests.names())"
    printed = python("-c", script, env=os.environ | {"PYTHONHASHSEED": other, "PYTHONPATH": root}, check=True).stdout
    assert printed.split() == names()


texts = st.text("ab1 2,.:/|()[]*+$é-", max_size=12)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(texts, texts.filter(str.strip), texts), min_size=1, max_size=3), st.booleans())
def test_no_cut_that_can_be_learned_is_refused(examples, many):
    for pattern in learn_cuts(examples, many):
        assert check_pattern(pattern) is None
