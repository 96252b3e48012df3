"""Keeps of what the matcher has found on a page only what its words vouch for. The rest is dropped, or proposed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..changes import ChangeKey
from ..data.names import have_same_words
from ..model.known import proofs_for
from ..model.page import Page
from ..page.context import column_header, label_before, looks_like_label
from ..page.surroundings import STRUCK_TAGS, names_a_former_value
from ..page.text import as_label, digest, words
from ..page.tree import PageTree, TextRef
from ..policy import PROVEN, STRONG, USUAL_CAPTION
from ..proof.sales import is_former
from ..proof.words import APPROVED, NO_WORDS, OWN_LINK, SAME_WORDS, are_figures, evidence_for_caption
from ..recovery.outcome import Proposal, Recovered
from ..values.fields import Cell, Row, cells_in, first_cells_in
from ..wrapper.model import FieldModel, Wrapper
from .case import Case

_JUDGED_ROWS = 5  # for what a field's values are, and what they stand under


def vouch_for(recovered: Recovered, wrapper: Wrapper, case: Case) -> None:
    """`wrapper` is the one that the matcher has worked from."""
    taught = case.history.taught[0].wrapper if case.history.taught else wrapper
    for model in taught.present:
        _vouch_for_field(recovered, model, taught, wrapper.by_name.get(model.name, model), case)
    if not any(any(row.values()) for row in recovered.rows):
        recovered.rows.clear()
        recovered.heads.clear()


def _vouch_for_field(recovered: Recovered, model: FieldModel, taught: Wrapper, nearest: FieldModel, case: Case) -> None:
    """`model` is the field as it was `taught`. `nearest` may be a repair's, with a caption that was vouched for."""
    if not _is_for_former_values(model):
        _drop_struck_out(recovered, model.name, case.page.tree)
    if model.caption:
        _drop_look_alikes(recovered, model, case)
    if model.name in recovered.found and _is_something_else(recovered, model, taught, case.page):
        drop(recovered, model.name)
    if model.name in recovered.found:
        _go_by_caption(recovered, model, nearest, case)
    if case.history.taught and taught.records is None and _is_another_link(recovered, model, taught, case):
        drop(recovered, model.name)


def drop(recovered: Recovered, name: str) -> None:
    recovered.found.pop(name, None)
    recovered.doubtful.pop(name, None)
    for row in recovered.rows:
        row[name] = []


def _is_for_former_values(model: FieldModel) -> bool:
    """Whether a field was struck out on the old pages too, or is named like 'old_price'."""
    tags = {tag for path in model.context.tag_paths for tag in path.split()}
    return names_a_former_value([*model.context.own_words, *words(model.name)]) or not tags.isdisjoint(STRUCK_TAGS)


def _drop_struck_out(recovered: Recovered, name: str, tree: PageTree) -> None:
    """A former price is never the price."""
    for row in recovered.rows:
        if row.get(name):
            row[name] = [cell for cell in row[name] if not _is_struck_out(cell, tree)]
    if name in recovered.found and not cells_in(recovered.rows, name):
        drop(recovered, name)


def _is_struck_out(cell: Cell, tree: PageTree) -> bool:
    if cell.ref is None or cell.ref.is_attribute:
        return False
    is_whole = tree.last[cell.ref.node] - tree.first[cell.ref.node] == 1
    return is_former(tree.elements[tree.texts[cell.ref.at].node if is_whole else cell.ref.node])


def _drop_look_alikes(recovered: Recovered, model: FieldModel, case: Case) -> None:
    """In a record that lacks a field, another thing moves up into its place. Its caption gives that away."""
    for row in under_other_captions(recovered.rows, model, case):
        recovered.rows[row][model.name] = []


def under_other_captions(rows: Sequence[Row], model: FieldModel, case: Case) -> list[int]:
    """The rows that have a field under other words, while others on the same page have it under its own."""
    tree = case.page.tree
    captions = [_new_caption(tree, row.get(model.name, [])[:1]) for row in rows]
    if not model.caption or model.caption not in captions:
        return []
    return [n for n, caption in enumerate(captions) if _is_anothers_caption(caption, model, case)]


def _is_anothers_caption(caption: str, model: FieldModel, case: Case) -> bool:
    if not caption or _is_known_caption(caption, model, model):
        return False
    return not have_same_words(model.caption, caption) or _stood_beside(model.caption, caption, case)


def _is_something_else(recovered: Recovered, model: FieldModel, wrapper: Wrapper, page: Page) -> bool:
    """Whether a field's texts are captions or another field's, or stand where the old pages had something else."""
    cells = [cell for cell in first_cells_in(recovered.rows[:_JUDGED_ROWS], model.name) if cell.ref]
    texts = {cell.text.lower() for cell in cells}
    if not cells:
        return False
    if not texts.isdisjoint(model.original_values.known):
        return _is_in_an_old_menu(cells, model, wrapper, page.tree)
    if _are_fixed_words(cells, recovered.chance(model.name), wrapper, page.tree):
        return True
    return _is_anothers(recovered, model, wrapper) or _is_in_an_unused_place(cells, model, wrapper, page)


def _is_in_an_old_menu(cells: Sequence[Cell], model: FieldModel, wrapper: Wrapper, tree: PageTree) -> bool:
    """A menu may list the few values that a field has had, such as its one category, and does so on every page."""
    is_idle = all(
        tree.boilerplate[ref.node] and tree.class_path[ref.node] in wrapper.idle_paths for ref in _refs(cells)
    )
    return is_idle and model.original_values.records < PROVEN


def _are_fixed_words(cells: Sequence[Cell], chance: float, wrapper: Wrapper, tree: PageTree) -> bool:
    """Whether some cells hold the site's frame or captions. `chance` is the matcher's confidence in them."""
    if chance < STRONG and all(digest(cell.text.lower()) in wrapper.template for cell in cells):
        return True
    return all(_is_next_caption(tree, ref) for ref in _refs(cells))


def _refs(cells: Sequence[Cell]) -> list[TextRef]:
    return [cell.ref for cell in cells if cell.ref]


def _is_in_an_unused_place(cells: Sequence[Cell], model: FieldModel, wrapper: Wrapper, page: Page) -> bool:
    """Whether the old pages had the place of some cells too, and not for this field. A caption would tell more."""
    tree, refs = page.tree, _refs(cells)
    if _new_caption(tree, cells) or any(model.knows_place(tree.elements[ref.node]) for ref in refs):
        return False
    was_idle = all(not ref.is_attribute and tree.class_path[ref.node] in wrapper.idle_paths for ref in refs)
    return was_idle or page.skeleton <= wrapper.skeleton


def _is_next_caption(tree: PageTree, ref: TextRef) -> bool:
    """Where a value is missing, its caption is followed by the next one, in the same mark-up."""
    if ref.is_attribute or not _follows_a_caption(tree, ref):
        return False
    before, text = tree.texts[ref.at - 1], tree.texts[ref.at]
    is_alike = before.node != text.node and tree.class_path[before.node] == tree.class_path[text.node]
    return is_alike and looks_like_label(tree, text)


def _follows_a_caption(tree: PageTree, ref: TextRef) -> bool:
    return ref.at > 0 and looks_like_label(tree, tree.texts[ref.at - 1])


def _is_anothers(recovered: Recovered, model: FieldModel, wrapper: Wrapper) -> bool:
    """Whether a surer field has the very same texts, though the two used to differ."""
    texts = [cell.text for cell in cells_in(recovered.rows, model.name)]
    surer = (other for other in wrapper.present if recovered.chance(other.name) > recovered.chance(model.name))
    twins = (other for other in surer if [cell.text for cell in cells_in(recovered.rows, other.name)] == texts)
    return any(model.original_values.known.isdisjoint(other.original_values.known) for other in twins)


def _go_by_caption(recovered: Recovered, taught: FieldModel, nearest: FieldModel, case: Case) -> None:
    """Keeps a field with its evidence, proposes it for want of any, or drops it as something speaks against it."""
    name, tree = taught.name, case.page.tree
    caption = _new_caption(tree, first_cells_in(recovered.rows[:_JUDGED_ROWS], name))
    key = ChangeKey("new caption", detail=f"{name}: {caption}")
    if key in case.state.accepted:
        _keep(recovered, name, APPROVED, case)
        return
    old_caption, texts = taught.caption, [cell.text for cell in first_cells_in(recovered.rows, name)]
    evidence = evidence_for_caption(old_caption, caption, name, taught.original_values.values, texts)
    if evidence == SAME_WORDS or _is_known_caption(caption, taught, nearest) or _are_old_titles(taught, texts):
        _keep(recovered, name, SAME_WORDS, case)
    elif _stood_beside(old_caption, caption, case):
        drop(recovered, name)
    elif evidence := _evidence_besides_captions(evidence, recovered, taught, tree):
        _keep(recovered, name, evidence, case)
    else:
        _propose(recovered, name, Proposal(key, _standing(name, caption), texts), case)


def _are_old_titles(model: FieldModel, texts: Sequence[str]) -> bool:
    """The titles of groups are their own words, if several of them are as they were."""
    return model.outside and len(model.original_values.known & {text.lower() for text in texts}) > 1


def _standing(name: str, caption: str) -> str:
    return f"{name} stands under '{caption}'" if caption else f"{name} has no caption"


def _keep(recovered: Recovered, name: str, evidence: str, case: Case) -> None:
    """Only a field's own words, or a person, outweigh known records."""
    if evidence not in (SAME_WORDS, APPROVED) and _is_refuted(name, case):
        drop(recovered, name)
    else:
        recovered.found[name] = replace(recovered.found[name], evidence=evidence)


def _propose(recovered: Recovered, name: str, proposal: Proposal, case: Case) -> None:
    drop(recovered, name)
    if not _is_refuted(name, case):
        recovered.proposed[name] = proposal


def _is_known_caption(caption: str, taught: FieldModel, nearest: FieldModel) -> bool:
    return bool(caption) and caption in (*taught.context.labels, *taught.context.headers, nearest.caption)


def _evidence_besides_captions(by_caption: str, recovered: Recovered, model: FieldModel, tree: PageTree) -> str:
    """For a field that does not stand under its old words. '' if there is none."""
    name, has_no_words = model.name, by_caption == NO_WORDS
    cells = first_cells_in(recovered.rows[:_JUDGED_ROWS], name)
    if has_no_words and _keeps_its_name(model, tree, cells):
        return SAME_WORDS
    if _is_link_on_a_field(recovered, name, tree):
        return OWN_LINK
    has_a_rival = recovered.found[name].confidence < STRONG
    return "" if has_no_words and has_a_rival and _needs_words(recovered, name) else by_caption


def _needs_words(recovered: Recovered, name: str) -> bool:
    """Figures and attributes do not show what they are."""
    if are_figures([cell.text for cell in first_cells_in(recovered.rows, name)]):
        return True
    return any(ref.is_attribute for ref in _refs(first_cells_in(recovered.rows[:_JUDGED_ROWS], name)))


def _is_link_on_a_field(recovered: Recovered, name: str, tree: PageTree) -> bool:
    """Whether a link holds the text of another field, as a record's own link holds its title."""
    row = next((row for row in recovered.rows if row.get(name)), {})
    link = row[name][0].ref if row else None
    if link is None or link.accessor != "@href":
        return False
    return any(not ref.is_attribute and tree.holds(link.node, ref.node) for ref in _first_refs(row))


def _first_refs(row: Row) -> list[TextRef]:
    return _refs([cells[0] for cells in row.values() if cells])


def _is_refuted(name: str, case: Case) -> bool:
    """Whether the known pages of this change have their old records, and no longer this field's values."""
    proofs = proofs_for(case.state, case.page)
    return any(name in proof.evidence and not proof.evidence[name].is_proof for proof in proofs)


def _keeps_its_name(model: FieldModel, tree: PageTree, cells: Sequence[Cell]) -> bool:
    """Whether the class names of a field's elements have its name in them, as those of the old ones had."""
    name_words = set(words(model.name)) & model.context.own_words.keys()
    said = (words(f"{tree.classes[ref.node]} {tree.attribute(ref.node, 'itemprop')}") for ref in _refs(cells))
    return bool(name_words and cells) and all(map(name_words.issubset, said))


def _new_caption(tree: PageTree, cells: Sequence[Cell]) -> str:
    captions = Counter(_caption_of(tree, cell.ref, cell.text) for cell in cells if cell.ref)
    return next((caption for caption, count in captions.most_common(1) if 2 * count > len(cells)), "")


def _caption_of(tree: PageTree, ref: TextRef, value: str) -> str:
    if header := column_header(tree.elements[ref.node]):
        return header
    if ref.is_attribute:
        return ""
    is_in_its_text = ref.text.partition(value)[0].rstrip().endswith(":")
    return label_before(tree, ref, value) if is_in_its_text or _follows_a_caption(tree, ref) else ""


def _stood_beside(old: str, new: str, case: Case) -> bool:
    """Whether a caption stood for something else on the old pages, as 'Fax' did beside 'Phone'."""
    known = frozenset[int]().union(*(layout.captions for layout in case.state.layouts))
    others = {model.caption for stored in case.history.taught[:1] for model in stored.wrapper.present}
    return bool(new) and (new in others or (bool(old) and {digest(old), digest(new)} <= known))


def _is_another_link(recovered: Recovered, model: FieldModel, wrapper: Wrapper, case: Case) -> bool:
    """Whether the old pages had a link too, under words of its own, while the field's always said something else."""
    old_words = {text for text, share in model.context.afters.items() if share > USUAL_CAPTION}
    ref = next((cell.ref for cell in cells_in(recovered.rows, model.name)), None)
    if not old_words or not ref or ref.accessor != "@href" or ref.text.lower() in model.original_values.known:
        return False
    text = case.page.tree.whole(ref.node).text
    return as_label(text) not in old_words and digest(text.lower()) in wrapper.template
