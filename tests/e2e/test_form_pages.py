"""Records that are shown as forms: a control that is empty, unticked or unselected says so under any theme."""

import pytest

from tests.sites import BOOKS, Visitor, framed

SHELVES = ("Fiction", "Poetry", "Travel")
KNOWN, FRESH = range(10), range(20, 30)


def record(number, **changed):
    is_lent = number % 4 == 3
    return {
        "editor": BOOKS[number]["author"],
        "size": "In centimetres",
        "shelf": SHELVES[number % 3],
        "fee": None if is_lent else f"{number * 7 % 50 + 11}.{number * 13 % 89 + 10}",
        "terms": None if is_lent else "For each week",
        "remark": f"Bound in cloth, copy {number + 14} of the run." if number % 3 else "",
        "on_hand": not is_lent,
    } | changed


def row(name, control, hint, is_new):
    if is_new:
        hint = hint and f'<div id="{name}-help" class="form-text">{hint}</div>'
        return (
            f'<div id="row-{name}" class="mb-3"><label class="form-label">{name.title()}</label>{control}{hint}</div>'
        )
    hint = hint and f'<div id="hint-{name}" class="hint">{hint}</div>'
    label = f'<label class="caption">{name.title()}</label>'
    return f'<div id="row-{name}" class="group">{label}<div class="controls">{control}{hint}</div></div>'


def text_input(name, value):
    return f'<input type="text" name="{name}" id="{name}" class="entry"' + (f' value="{value}">' if value else ">")


def page(number, is_new=False, **changed):
    values, title = record(number, **changed), BOOKS[number]["title"]
    options = "".join(f"<option{' selected' * (shelf == values['shelf'])}>{shelf}</option>" for shelf in SHELVES)
    rows = [
        ("author", text_input("author", BOOKS[number + 1]["author"]), ""),
        ("editor", text_input("editor", values["editor"]), ""),
        ("height", text_input("height", number + 15), values["size"]),
        ("shelf", f'<select name="shelf" id="shelf" class="{"picker" if is_new else "menu"}">{options}</select>', ""),
        *([("fee", text_input("fee", values["fee"]), values["terms"])] if values["fee"] else []),
        ("remark", f'<textarea name="remark" id="remark" class="entry">{values["remark"]}</textarea>', ""),
    ]
    box = f'<input type="checkbox" name="on_hand" id="on_hand" class="tickbox"{" checked" * values["on_hand"]}>'
    last = f'<div class="group"><div id="row-on-hand" class="tick"><label>{box} On hand</label></div></div>'
    if is_new:
        label = '<label class="form-tick-label">On hand</label>'
        last = f'<div class="mb-3"><div id="row-on-hand" class="form-tick">{box}{label}</div></div>'
    return framed(f"<h1>{title}</h1><form>{''.join(row(*parts, is_new) for parts in rows)}{last}</form>")


class Loans(Visitor):
    def parse(self, response):
        yield {
            "editor": response.css("#row-editor .controls input::attr(value)").get(),
            "size": response.css("#hint-height::text").get(),
            "shelf": response.css(".controls select option[selected]::text").get(),
            "fee": response.css("#row-fee .controls input::attr(value)").get(),
            "terms": response.css("#row-fee .hint::text").get(),
            "remark": response.css(".controls textarea::text").get(""),
            "on_hand": bool(response.css("div.tick input[checked]")),
        }


def after_the_new_theme(library, changes, settings=None, restyle=lambda html: html):
    """The items of fresh pages, in turn. `changes` has, by each page's number, what is unusual about its record."""
    library.teach(Loans, {f"/book/{n}": page(n) for n in KNOWN})
    new = {f"/book/{n}": restyle(page(n, True, **changes.get(n, {}))) for n in (*KNOWN, *changes)}
    return library.visit(Loans, new, settings, start=[f"/book/{n}" for n in changes], in_turn=True).items


def wanted(changes):
    return [record(number, **changed) for number, changed in changes.items()]


RECHECKS = pytest.mark.parametrize("settings", [{}, {"SELFHEAL_RECHECK_PAGES": 0}], ids=["rechecked", "not rechecked"])


@RECHECKS
def test_an_empty_control_is_not_given_the_value_of_its_neighbour(library, settings):
    changes = {number: {"editor": None} if number in (20, 22, 28) else {} for number in FRESH}
    assert after_the_new_theme(library, changes, settings) == wanted(changes)


@RECHECKS
def test_a_hint_before_an_empty_control_is_not_taken_for_the_heading_of_the_next_one(library, settings):
    changes = {number: {"remark": ""} for number in FRESH}
    assert after_the_new_theme(library, changes, settings) == wanted(changes)


def in_a_table(html):
    """So that no old names can be put back."""
    html = html.replace('<div id="row-', '<fieldset><p data-row="').replace("</div>", "</p>").replace("<div", "<p")
    return html.replace("<form>", "<form><table><tr><td>").replace("</form>", "</td></tr></table></form>")


@pytest.mark.parametrize("restyle", [str, in_a_table], ids=["renamed", "built anew"])
def test_what_is_selected_or_ticked_is_found_by_its_state(library, restyle):
    changes = {23: {}} | {number: {"on_hand": number % 2 == 0} for number in (20, 21, 22, 24, 25, 26, 28, 29)}
    items = after_the_new_theme(library, changes, restyle=restyle)
    states = [[(item["shelf"], item["on_hand"]) for item in side] for side in (items, wanted(changes))]
    assert states[0] == states[1]


def test_a_test_does_not_pass_for_a_caption_that_only_used_to_go_with_it(library):
    changes = {number: {"on_hand": False} for number in (20, 21, 22, 24, 25, 26)}
    items = after_the_new_theme(library, changes, restyle=lambda html: html.replace("In centimetres", ""))
    assert [item["on_hand"] for item in items] == [False] * len(changes)
