"""Where the values of items are found in their pages."""

from scrapy_selfheal.labelling.label import Example, label
from scrapy_selfheal.page.tree import PageTree, parse


def labelled(*pages):
    """Each page is its body and its items."""
    examples = [
        Example(PageTree(parse(f"<html><body>{body}</body></html>"), f"http://shop.test/{n}"), items)
        for n, (body, items) in enumerate(pages)
    ]
    return label(examples)


def places(labelling, name, page=0):
    """For each record: the class or else the tag of each value's element, and its text."""
    each = labelling.pages[page]

    def place(cell):
        node, accessor = cell.ref.node, cell.ref.accessor
        return (each.page.classes[node] or each.page.tags[node]) + accessor * accessor.startswith("@"), cell.text

    return [[place(cell) for cell in row[name]] for row in each.rows]


def nodes(labelling, name):
    return [cell.ref.node for row in labelling.pages[0].rows for cell in row[name]]


def test_text_nodes_inline_tags_parts_and_attributes():
    body = """<h1>Red kettle</h1>
        <p class="about">Boils <b>two</b> litres <i>fast</i>.</p>
        <p class="code">Article KT-204, made in Wales</p>
        <p class="maker"><b>Maker:</b> Hob &amp; Sons</p>
        <img src="/k.png" alt="A kettle, from the side">"""
    item = {
        "name": "Red kettle",
        "about": "Boils two litres fast.",
        "code": "KT-204",
        "maker": "Hob & Sons",
        "alt": "A kettle, from the side",
    }
    found = labelled((body, [item]))
    assert not found.is_list
    assert {name: places(found, name)[0] for name in item} == {
        "name": [("h1", "Red kettle")],
        "about": [("about", "Boils two litres fast.")],
        "code": [("code", "KT-204")],
        "maker": [("maker", "Hob & Sons")],
        "alt": [("img@alt", "A kettle, from the side")],
    }


def test_a_number_is_taken_from_the_smallest_element_that_holds_it():
    body = '<p class="price">£12<sup>.50</sup></p><p class="size"><b>Large</b> <i class="pages">320 pages</i></p>'
    found = labelled((body, [{"price": 12.5, "pages": 320}]))
    assert places(found, "price") == [[("price", "£12.50")]]
    assert places(found, "pages") == [[("pages", "320 pages")]]


def test_lists_of_elements_and_of_parts_of_one_text():
    body = '<h1>Stew</h1><ul><li>leek</li><li>barley</li></ul><p class="diets">vegan, nut free, cheap</p>'
    found = labelled((body, [{"name": "Stew", "needs": ["leek", "barley"], "diets": ["vegan", "nut free", "cheap"]}]))
    assert places(found, "needs") == [[("li", "leek"), ("li", "barley")]]
    assert places(found, "diets") == [[("diets", "vegan"), ("diets", "nut free"), ("diets", "cheap")]]


def table(*rows):
    cells = ("".join(f'<td class="c{n}">{text or ""}</td>' for n, text in enumerate(row)) for row in rows)
    body = "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"
    return body, [dict(zip(("team", "won", "lost"), row, strict=True)) for row in rows]


def test_equal_values_stay_separate():
    found = labelled(table(("Owls", "3", "3"), ("Hares", "3", "1"), ("Pikes", "2", "3"), ("Wrens", "3", "3")))
    assert found.is_list
    assert [place for row in places(found, "won") for place, _ in row] == ["c1"] * 4
    assert [place for row in places(found, "lost") for place, _ in row] == ["c2"] * 4
    assert len({*nodes(found, "won"), *nodes(found, "lost")}) == 8


def test_records_that_are_wholly_equal_get_an_element_each():
    found = labelled(table(("Owls", "3", "1"), ("Owls", "3", "1"), ("Pikes", "2", "4")))
    assert len(set(found.pages[0].heads)) == len(set(nodes(found, "team"))) == 3


def test_equal_members_of_a_list_get_a_place_each():
    found = labelled(
        ("<h1>Dice</h1><ol><li>six</li><li>two</li><li>six</li></ol>", [{"throws": ["six", "two", "six"]}])
    )
    assert nodes(found, "throws") == sorted(set(nodes(found, "throws")))
    assert len(nodes(found, "throws")) == 3


def test_a_blank_shifts_no_row():
    found = labelled(table(("Owls", None, "5"), ("Hares", "5", None), ("Pikes", "", "7"), ("Wrens", "7", "2")))
    assert places(found, "won") == [[], [("c1", "5")], [], [("c1", "7")]]
    assert places(found, "lost") == [[("c2", "5")], [], [("c2", "7")], [("c2", "2")]]


def test_a_value_that_appears_twice_is_taken_where_every_record_has_it():
    books = [("Emma", "Austen"), ("Ulysses", "Joyce"), ("Beloved", "Morrison")]
    picks = '<aside><span class="pick">Ulysses</span> <span class="pick">Joyce</span></aside>'
    rows = "".join(f'<li><b class="title">{title}</b> <i class="by">{by}</i></li>' for title, by in books)
    found = labelled((f"{picks}<ul>{rows}</ul>", [{"title": title, "by": by} for title, by in books]))
    assert places(found, "title") == [[("title", title)] for title, _ in books]
    assert places(found, "by") == [[("by", by)] for _, by in books]


def test_a_value_that_appears_twice_is_taken_where_every_page_has_it():
    def page(name, was, now):
        body = f'<h1>{name}</h1><span class="was">{was}</span> <span class="now">{now}</span>'
        return body, [{"name": name, "price": now}]

    found = labelled(page("Mug", "£8", "£8"), page("Jug", "£14", "£11"), page("Pan", "£30", "£30"))
    assert [places(found, "price", n)[0][0][0] for n in range(3)] == ["now"] * 3


def test_a_field_may_be_absent_from_a_page():
    found = labelled(
        ('<h1>Mug</h1><p class="note">Chipped</p>', [{"name": "Mug", "note": "Chipped"}]),
        ("<h1>Jug</h1>", [{"name": "Jug", "note": None}]),
    )
    assert [places(found, "note", n) for n in range(2)] == [[[("note", "Chipped")]], [[]]]


def test_a_list_page_with_one_record_has_the_same_kind_of_element():
    found = labelled(table(("Owls", "3", "1"), ("Pikes", "2", "4")), table(("Wrens", "6", "0")))
    assert [[each.page.tags[head] for head in each.heads] for each in found.pages] == [["tr", "tr"], ["tr"]]


def test_records_that_span_sibling_elements():
    terms = [("Gable", "A wall's peak"), ("Lintel", "A beam above a door"), ("Quoin", "A corner stone")]
    body = "<dl>" + "".join(f"<dt>{term}</dt><dd>{sense}</dd>" for term, sense in terms) + "</dl>"
    found = labelled((body, [{"term": term, "sense": sense} for term, sense in terms]))
    assert places(found, "sense") == [[("dd", sense)] for _, sense in terms]


def test_a_heading_that_records_share():
    groups = {"Fruit": ["Fig", "Pear", "Plum"], "Roots": ["Beet", "Swede", "Yam"]}
    body = "".join(
        f"<h2>{group}</h2><ul>{''.join(f'<li><a>{name}</a></li>' for name in names)}</ul>"
        for group, names in groups.items()
    )
    items = [{"name": name, "group": group} for group, names in groups.items() for name in names]
    assert places(labelled((body, items)), "group") == [[("h2", item["group"])] for item in items]


def test_a_value_is_not_taken_from_the_middle_of_a_word_or_number():
    found = labelled(("<h1>Cartwheel</h1><p>Model 1204</p>", [{"name": "Cartwheel", "topic": "art", "size": "20"}]))
    assert [field.source for field in found.fields] == ["page", "unknown", "unknown"]


def test_white_space_and_unicode_form_do_not_hide_a_value():
    found = labelled(("<h1>\n Cafe\u0301\xa0 noir </h1><p>東京都の本店</p>", [{"name": "Café noir", "city": "東京都"}]))
    assert places(found, "name") == [[("h1", "Cafe\u0301 noir")]]
    assert places(found, "city") == [[("p", "東京都")]]
