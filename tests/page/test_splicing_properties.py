"""Random pages get random edits. Each edit is made both to the tree and to a model that knows every piece of source."""

import re
from dataclasses import dataclass, field
from itertools import count
from random import Random

import pytest
from lxml import etree
from w3lib.encoding import to_unicode

from scrapy_selfheal.page.limits import CannotSplice
from scrapy_selfheal.page.markup import insert, settable, take_out, to_html
from scrapy_selfheal.page.splicing.body import spliced_body
from scrapy_selfheal.page.tree import parse

TAGS = ("div", "span", "section", "em", "label", "x-card")
SPECIALS = (
    "&amp;",
    "&#38;",
    "&nbsp;",
    "\xa0",
    "&eacute;",
    "é",
    "&#xE9;",
    "& ",
    "&lt;",
    "\r\n",
    "\n",
    "\0",
    "&#x1F600;",
)
ANY, QUOTE = "\ue000", "\ue001"  # the model leaves open how new tags are spelled, and which quotes new attributes get
STRAY_TAGS = ("</font>", "</TT >")


@dataclass(eq=False)
class Node:
    """Its content is nodes, and the source of words, comments and stray tags."""

    name: str
    attributes: list[str]
    closing: str
    end_name: str
    content: list = field(default_factory=list)
    parent: "Node | None" = None

    def source(self):
        inner = "".join(part if isinstance(part, str) else part.source() for part in self.content)
        return f"<{self.name}{''.join(self.attributes)}{self.closing}{inner}</{self.end_name}>"

    def nodes(self):
        yield self
        for part in self.content:
            if isinstance(part, Node):
                yield from part.nodes()

    def with_tail(self):
        """Where it stands in its parent, with the text that lxml moves with it."""
        siblings = self.parent.content
        start = stop = siblings.index(self)
        while stop + 1 < len(siblings) and is_text(siblings[stop + 1]):
            stop += 1
        return slice(start, stop + 1)

    def adopt(self):
        for part in self.content:
            if isinstance(part, Node):
                part.parent = self


def is_text(part):
    return isinstance(part, str) and not part.startswith("<!--")


class Generator:
    def __init__(self, seed):
        self.rng, self.numbers = Random(seed), count()

    def word(self):
        return f"w{next(self.numbers)}{self.rng.choice(SPECIALS)}v{next(self.numbers)} "

    def attribute(self, name):
        rng = self.rng
        space, name = rng.choice((" ", "  ", "\n\t", "\r\n ")), rng.choice((name, name.upper()))
        quote = rng.choice(('"', '"', "'", ""))
        value = self.word() if quote else f"u{next(self.numbers)}"
        return f"{space}{name}{rng.choice(('=', ' = '))}{quote}{value}{quote}"

    def node(self, depth):
        rng, tag = self.rng, self.rng.choice(TAGS)
        attributes = [self.attribute(name) for name in rng.sample(("class", "id", "href", "title"), rng.randrange(4))]
        cases = (tag, tag.upper())
        node = Node(rng.choice(cases), attributes, rng.choice((">", " >")), rng.choice(cases), [self.word()])
        for _ in range(rng.randrange(5) if depth else 0):
            node.content.append(self.node(depth - 1) if rng.random() < 0.8 else f"<!-- {next(self.numbers)} <b> -->")
            if rng.random() < 0.5:
                node.content.append(self.word() + rng.choice(("", "", *STRAY_TAGS)) + self.word())
        node.adopt()
        return node


def rename(node, element, new):
    node.name = node.end_name = element.tag = f"x-{new}"


def set_attribute(node, element, new):
    name = next(iter(element.attrib), None)
    if name is not None and QUOTE not in node.attributes[0]:
        element.set(name, new + element.get(name))
        node.attributes[0] = re.sub(r"""=\s*["']?""", rf"\g<0>{new}", node.attributes[0], count=1)


def add_attribute(node, element, new):
    element.set(new, "1")
    node.attributes.append(f" {new}={QUOTE}1{QUOTE}")


def drop_attribute(node, element, new):
    if len(node.attributes) > 1:  # without any, the tree may not tell it from a bare tag that another edit removes
        del element.attrib[element.keys()[0]], node.attributes[0]


def add_text(node, element, new):
    insert(element, 0, [f"{new} < "])
    node.content.insert(0, f"{new} &lt; ")


def graft(node, element, new):
    grafted = element.makeelement("b", {"class": new})
    grafted.text = new
    insert(element, 0, [grafted])
    node.content.insert(0, Node(ANY, [], ">", ANY, [new], node))


def wrap(node, element, new):
    element.addprevious(wrapper := element.makeelement(f"x-{new}", {}))
    wrapper.append(element)
    parent, place = node.parent, node.with_tail()
    around = Node(ANY, [], ">", ANY, parent.content[place], parent)
    parent.content[place] = [around]
    around.adopt()


def unwrap(node, element, new):
    take_out(element, keep_content=True)
    at = node.parent.content.index(node)
    node.parent.content[at : at + 1] = node.content
    node.parent.adopt()


def remove(node, element, new):
    if "</font>" not in node.source() and "</TT >" not in node.source():
        take_out(element, keep_content=False)
        node.parent.content.remove(node)


def move_to_end(node, element, new):
    element.getparent().append(element)
    siblings, place = node.parent.content, node.with_tail()
    moved = siblings[place]
    del siblings[place]
    siblings += moved


EDITS = (rename, set_attribute, add_attribute, drop_attribute, add_text, graft, wrap, unwrap, remove, move_to_end)
FRAMES = (
    "{}",
    "\n<!-- first -->\n<!DOCTYPE html>\r\n<HTML lang=en><title>&amp;</title><body>{}</body>\n</html>\n<!-- last -->\n",
    "<html><head><script>if (a<b && c) w('<p>\\r\\n')\r\n</script></head><body id='a>b'>{}<br/><li>open<a href='cut",
)


def nodes_of(root):
    """The whole tree, in a form that can be compared."""
    tops = (root, *root.itersiblings(etree.Element))
    return [
        (node.tag, len(node), settable(node.text or ""), settable(node.tail or ""), values_of(node))
        for top in tops
        for node in top.iter()
    ]


def values_of(node):
    return {name: settable(value) for name, value in node.items()}


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in range(0, 400, 100)], ids=str)
def test_the_source_changes_just_where_the_edits_are(seeds):
    for seed in seeds:
        check_edits(seed)


def check_edits(seed):
    generator = Generator(seed)
    rng = generator.rng
    top, frame = Node("main", [], ">", "main", [generator.node(3), generator.node(2)]), rng.choice(FRAMES)
    top.adopt()
    original = frame.format(top.source())
    root = parse(original)
    assert to_html(root, original) == original
    for number in range(rng.randint(1, 6)):
        pairs = list(zip(top.nodes(), root.find(".//main").iter(etree.Element), strict=True))[1:]
        if old_pairs := [(node, element) for node, element in pairs if node.name != ANY]:
            rng.choice(EDITS)(*rng.choice(old_pairs), f"new{number}")
    spliced = to_html(root, original)
    expected = re.escape(frame.format(top.source())).replace(ANY, "[^<>]+").replace(QUOTE, "[\"']")
    assert re.fullmatch(expected, spliced), (seed, frame.format(top.source()), spliced)
    assert nodes_of(parse(spliced)) == nodes_of(root)


SOUP = (
    *("<p>", "</p>", "<li>", "</li>", "<ul>", "</ul>", "<div class=a>", "</div>", "<b>", "</b>", "<i>", "</I>"),
    *("<table>", "</table>", "<tr>", "<td>", "</td>", "<br>", "</br>", "<img src='a>b'/>", "<span/>", "<option>"),
    *("<a href=/a/ href=b>", "</a>", '<a b="1"c>', "<!--c-->", "<!-- <p> -->", "<script>a<b</script>", "<source>"),
    *("<style>\r\n</style>", "<textarea>&lt;</textarea>", "<body class=b>", "</body>", "</html>", "<meta>"),
    *("text", "more text", " ", "\r\n", "&amp;", "&copy ", "a < b", "\0", "\x0c", "é"),
)


def soup(rng):
    return "".join(rng.choices(SOUP, k=rng.randint(1, 40)))


def test_in_tag_soup_an_added_attribute_or_word_is_all_that_differs():
    for seed in range(500):
        check_marks(seed)


def check_marks(seed):
    rng = Random(seed)
    original = "<div>" + soup(rng)
    root = parse(original)
    for element in root.xpath("//div/descendant-or-self::*"):
        if rng.random() < 0.3:
            element.set("mark", "MARK")
        if element.text and rng.random() < 0.3:
            element.text = settable(element.text[:1] + "MARK" + element.text[1:])
    spliced = to_html(root, original)
    assert re.sub(" mark=.MARK.|MARK", "", spliced) == original, seed
    assert nodes_of(parse(spliced)) == nodes_of(root)


def test_in_tag_soup_any_edit_gives_its_tree_or_is_refused():
    assert sum(map(check_soup, range(500))) > 450


def edited_soup(seed):
    rng = Random(seed)
    original = soup(rng)
    root = parse(original)
    for _ in range(rng.randint(1, 3)):
        if elements := root.xpath("/html/body//*"):
            element = rng.choice(elements)
            action = rng.randrange(5)
            if action == 0:
                element.tag = rng.choice(("span", "div", "b"))
            elif action == 1:
                take_out(element, keep_content=rng.random() < 0.5)
            elif action == 2:
                element.getparent().append(element)
            elif action == 3:
                element.addnext(element.makeelement("b", {}))
            else:
                element.addprevious(wrapper := element.makeelement("span", {}))
                wrapper.append(element)
    return root, original


def check_soup(seed):
    """Whether the edits were spliced."""
    root, original = edited_soup(seed)
    try:
        spliced = to_html(root, original)
    except CannotSplice:
        return False
    assert nodes_of(parse(spliced)) == nodes_of(root), seed
    return True


# Characters, among them those with two forms and bytes that are none.
BYTES = {
    "utf-8": (b"\xc3\xa9", b"\xe9", b"\xff", b"\xe2\x82", b"\xef\xbf\xbd", b"\xf0\x9f\x98\x80"),
    "cp1252": (b"\xe9", b"\x81", b"\x8d", b"\x80"),
    "cp932": (b"\x87\x90", b"\x81\xe0", b"\xfa\x54", b"\x81\xca", b"\xee\xf9", b"\x95\x5c"),
    "big5hkscs": (b"\xa2\xcc", b"\xa4\x51", b"\x88\x62", b"\xb3\x5c", b"\xff"),
    "gb18030": (b"\xd6\xd0", b"\x81\x30\x84\x36", b"\x80", b"\xff"),
    "euc_jp": (b"\xa4\xa2", b"\xad\xa1", b"\xa1\xc1", b"\xff"),
}


@pytest.mark.parametrize("encoding", BYTES)
def test_cells_keep_their_bytes_when_they_are_renamed_moved_and_dropped(encoding):
    for seed in range(40):
        check_bytes(encoding, seed)


def check_bytes(encoding, seed):
    rng = Random(seed)
    texts = [b" ".join([b"w%d" % n, *rng.choices(BYTES[encoding], k=rng.randint(1, 4))]) for n in range(12)]
    body = b"".join(b"<td class=new>%s</td>" % text for text in texts)
    kept = [text + rng.choice((b"", b" more")) for text in rng.sample(texts, 9)]
    expected = b"".join(b"<td class=old>%s</td>" % text for text in kept)
    assert spliced_body(body, encoding, to_unicode(expected, encoding), is_markup=True) == expected, seed
