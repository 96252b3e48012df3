"""Keeps of what the matcher has found on a page only what its words vouch for. The rest is dropped, or proposed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..changes import ChangeKey
from ..model.known import proof_for
from ..model.page import Page
from ..page.context import column_header, label_before, looks_like_label
from ..page.surroundings import STRUCK_TAGS, names_a_former_value
from ..page.text import as_label, digest, words
from ..page.tree import PageTree, TextRef
from ..policy import PROVEN, STRONG, USUAL_CAPTION
from ..proof.sales import is_former
from ..proof.words import APPROVED, NO_WORDS, OWN_LINK, SAME_WORDS, are_figures, evidence_for_caption
from ..recovery.outcome import Proposal, Recovered
from ..values.fields import Cell, cells_in, first_cells_in
from ..wrapper.model import FieldModel, Wrapper
from .case import Case


def vouch_for(recovered: Recovered, wrapper: Wrapper, case: Case) -> None:
    """`wrapper` is the one that the matcher has worked from."""
    taught = case.history.taught[0].wrapper if case.history.taught else wrapper
    for model in taught.present:
        _drop_struck_out(recovered, model, case.page.tree)
        if model.name in recovered.found and _is_something_else(recovered, model, taught, case.page):
            drop(recovered, model.name)
        if model.name in recovered.found:
            _go_by_caption(recovered, model, wrapper.by_name.get(model.name, model), case)
        if case.history.taught and taught.records is None and _is_another_link(recovered, model, taught, case):
            drop(recovered, model.name)
    if not any(any(row.values()) for row in recovered.rows):
        recovered.rows.clear()
        recovered.heads.clear()


def drop(recovered: Recovered, name: str) -> None:
    recovered.found.pop(name, None)
    recovered.doubtful.pop(name, None)
    for row in recovered.rows:
        row[name] = []


def _drop_struck_out(recovered: Recovered, model: FieldModel, tree: PageTree) -> None:
    """A former price is never the price."""
    tags = {tag for path in model.context.tag_paths for tag in path.split()}
    if names_a_former_value([*model.context.own_words, *words(model.name)]) or not tags.isdisjoint(STRUCK_TAGS):
        return
    for row in (row for row in recovered.rows if row.get(model.name)):
        row[model.name] = [cell for cell in row[model.name] if not _is_struck_out(cell, tree)]
    if model.name in recovered.found and not cells_in(recovered.rows, model.name):
        drop(recovered, model.name)


def _is_struck_out(cell: Cell, tree: PageTree) -> bool:
    if cell.ref is None or cell.ref.is_attribute:
        return False
    is_whole = tree.last[cell.ref.node] - tree.first[cell.ref.node] == 1
    return is_former(tree.elements[tree.texts[cell.ref.at].node if is_whole else cell.ref.node])


def _is_something_else(recovered: Recovered, model: FieldModel, wrapper: Wrapper, page: Page) -> bool:
    """Whether its texts are captions or another field's, or stand where the old pages had something else."""
    tree = page.tree
    cells = [cell for cell in first_cells_in(recovered.rows[:PROVEN], model.name) if cell.ref]
    refs = [cell.ref for cell in cells if cell.ref]
    texts = {cell.text.lower() for cell in cells}
    if not cells or not texts.isdisjoint(model.original_values.known):
        return False
    is_frame = recovered.chance(model.name) < STRONG and all(digest(text) in wrapper.template for text in texts)
    if is_frame or all(_is_next_caption(tree, ref) for ref in refs):
        return True
    if _is_anothers(recovered, model, wrapper):
        return True
    if _new_caption(tree, cells) or any(model.knows_place(tree.elements[ref.node]) for ref in refs):
        return False
    was_idle = all(not ref.is_attribute and tree.class_path[ref.node] in wrapper.idle_paths for ref in refs)
    return was_idle or page.skeleton <= wrapper.skeleton


def _is_next_caption(tree: PageTree, ref: TextRef) -> bool:
    """Where a value is missing, its caption is followed by the next one, in the same mark-up."""
    if ref.is_attribute or not ref.at or not looks_like_label(tree, tree.texts[ref.at - 1]):
        return False
    before, own = tree.texts[ref.at - 1], tree.texts[ref.at]
    return (
        before.node != own.node
        and tree.class_path[before.node] == tree.class_path[own.node]
        and looks_like_label(tree, own)
    )


def _is_anothers(recovered: Recovered, model: FieldModel, wrapper: Wrapper) -> bool:
    """Whether a surer field has the very same texts, though the two used to differ."""
    texts = [cell.text for cell in cells_in(recovered.rows, model.name)]
    surer = (other for other in wrapper.present if recovered.chance(other.name) > recovered.chance(model.name))
    twins = (other for other in surer if [cell.text for cell in cells_in(recovered.rows, other.name)] == texts)
    return any(model.original_values.known.isdisjoint(other.original_values.known) for other in twins)


def _go_by_caption(recovered: Recovered, taught: FieldModel, nearest: FieldModel, case: Case) -> None:
    """`nearest` may be a repair's, which has had a caption of its own vouched for."""
    name, cells = taught.name, first_cells_in(recovered.rows[:PROVEN], taught.name)
    old, new = _old_caption(taught), _new_caption(case.page.tree, cells)
    texts = [cell.text for cell in first_cells_in(recovered.rows, name)]
    key = ChangeKey("new caption", detail=f"{name}: {new}")
    evidence = evidence_for_caption(old, new, name, taught.original_values.values, texts)
    if key in case.state.accepted:
        evidence = APPROVED
    elif new and (new in taught.context.labels or new in taught.context.headers or new == _old_caption(nearest)):
        evidence = SAME_WORDS
    elif evidence != SAME_WORDS and _stood_beside(old, new, case):
        drop(recovered, name)
        return
    if evidence == NO_WORDS and _keeps_its_name(taught, case.page.tree, cells):
        evidence = SAME_WORDS
    if evidence != SAME_WORDS and _is_link_on_a_field(recovered, name, case.page.tree):
        evidence = OWN_LINK
    needs_words = are_figures(texts) or any(cell.ref and cell.ref.is_attribute for cell in cells)
    if evidence == NO_WORDS and recovered.found[name].confidence < STRONG and needs_words:
        evidence = ""  # it has a rival
    if evidence not in (SAME_WORDS, APPROVED) and _is_refuted(name, case):
        drop(recovered, name)
    elif evidence:
        recovered.found[name] = replace(recovered.found[name], evidence=evidence)
    else:
        drop(recovered, name)
        recovered.proposed[name] = Proposal(
            key, f"{name} stands under '{new}'" if new else f"{name} has no caption", texts
        )


def _is_link_on_a_field(recovered: Recovered, name: str, tree: PageTree) -> bool:
    """Whether a link holds the text of another field, as a record's own link holds its title."""
    row = next((row for row in recovered.rows if row.get(name)), {})
    link = row[name][0].ref if row else None
    if link is None or link.accessor != "@href":
        return False
    others = (cell.ref for other, cells in row.items() if other != name for cell in cells[:1])
    return any(ref and not ref.is_attribute and tree.holds(link.node, ref.node) for ref in others)


def _is_refuted(name: str, case: Case) -> bool:
    """Whether the known pages of this change have their old records, and no longer this field's values."""
    proofs = (proof_for(case.state, layout, case.page) for layout in case.state.layouts)
    return any(proof and name in proof.evidence and not proof.evidence[name].is_proof for proof in proofs)


def _keeps_its_name(model: FieldModel, tree: PageTree, cells: Sequence[Cell]) -> bool:
    """Whether the class names of its elements have the field's name in them, as those of the old ones had."""
    own = set(words(model.name)) & model.context.own_words.keys()
    names = (
        words(f"{tree.classes[cell.ref.node]} {tree.attribute(cell.ref.node, 'itemprop')}")
        for cell in cells
        if cell.ref
    )
    return bool(own and cells) and all(own <= set(said) for said in names)


def _old_caption(model: FieldModel) -> str:
    case = model.context
    captions = case.labels if case.features.labelled > USUAL_CAPTION else {}
    return next((caption for caption, share in (case.headers | captions).items() if share > USUAL_CAPTION), "")


def _new_caption(tree: PageTree, cells: Sequence[Cell]) -> str:
    captions = Counter(_caption_of(tree, cell.ref, cell.text) for cell in cells if cell.ref)
    return next((caption for caption, count in captions.most_common(1) if 2 * count > len(cells)), "")


def _caption_of(tree: PageTree, ref: TextRef, value: str) -> str:
    if header := column_header(tree.elements[ref.node]):
        return header
    if ref.is_attribute:
        return ""
    is_in_its_text = ref.text.partition(value)[0].rstrip().endswith(":")
    is_before_it = ref.at > 0 and looks_like_label(tree, tree.texts[ref.at - 1])
    return label_before(tree, ref, value) if is_in_its_text or is_before_it else ""


def _stood_beside(old: str, new: str, case: Case) -> bool:
    """Whether a caption stood for something else on the old pages, as 'Fax' did beside 'Phone'."""
    known = frozenset[int]().union(*(layout.captions for layout in case.state.layouts))
    others = {_old_caption(model) for layout in case.history.taught[:1] for model in layout.wrapper.present}
    return bool(new) and (new in others or (bool(old) and {digest(old), digest(new)} <= known))


def _is_another_link(recovered: Recovered, model: FieldModel, wrapper: Wrapper, case: Case) -> bool:
    """Whether the old pages had a link too, under words of its own, while the field's always said something else."""
    old_words = {text for text, share in model.context.afters.items() if share > USUAL_CAPTION}
    ref = next((cell.ref for cell in cells_in(recovered.rows, model.name)), None)
    if not old_words or not ref or ref.accessor != "@href" or ref.text.lower() in model.original_values.known:
        return False
    text = case.page.tree.whole(ref.node).text
    return as_label(text) not in old_words and digest(text.lower()) in wrapper.template
