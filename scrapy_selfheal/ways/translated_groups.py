"""Checks a translation of records that stand in groups. Like groups share values, which alone cannot tell them."""

from __future__ import annotations

from collections.abc import Iterator

from ..page.groups import RecordGroups
from ..page.tree import PageTree, element_of
from ..proof.model import Translation
from ..proof.reading import Result
from ..restore.plan import Group
from ..wrapper.model import Wrapper
from .page_copy import PageCopy
from .task import Task

_NO_CHANCE = 10  # known records that agree, which is enough however many a page has


def may_mistake_groups(translation: Translation, located: Result, copy: PageCopy, task: Task) -> bool:
    """Whether a translation may take the records of another group than the spider did, or give them another title."""
    for group in task.plan.groups:
        history = task.known.history(group.subject)
        if not group.records or not history.taught:
            continue
        wrapper = history.taught_on(task.layout).wrapper
        if not wrapper.is_one_of_lists and not _has_headings(group, wrapper, task):
            continue
        if not _is_beyond_chance(translation, group, wrapper):
            return True
        heads = [copy.real_node(element_of(result.source)) for result in _results(located, group.records[0])]
        if wrapper.is_one_of_lists and _are_other_groups(heads, wrapper, task.page.tree):
            return True
    return False


def _has_headings(group: Group, wrapper: Wrapper, task: Task) -> bool:
    """Whether records share a text that is read in a loop around them."""
    targets = task.plan.targets_of(group).values()
    shared = {model.name for model in wrapper.fields if model.outside}
    return any(target.fields & shared and len(task.plan.chain(target.read)) > 1 for target in targets)


def _is_beyond_chance(translation: Translation, group: Group, wrapper: Wrapper) -> bool:
    """Whether so many known records agree, in each usual value, that they are no look-alikes from other groups."""
    rules = (inner for rule in translation.all_rules if rule.read in group.records for inner in rule.walk())
    agreeing = min((rule.evidence.agreeing for rule in rules if rule.is_usual and rule.constant is None), default=0)
    return agreeing >= min(_NO_CHANCE, wrapper.records_per_page / 2)


def _are_other_groups(heads: list[int], wrapper: Wrapper, tree: PageTree) -> bool:
    """Records move from group to group, so the old titles decide wherever the page still has them."""
    groups, titles = RecordGroups(tree), wrapper.sections or frozenset()
    alike = (node for path in {tree.tag_path[head] for head in heads} for node in tree.by_tag_path[path])
    titled = {groups.of(node).first for node in alike if titles & groups.names(node)}
    return bool(titled) and titled != {groups.of(head).first for head in heads}


def _results(scope: Result, key: int) -> Iterator[Result]:
    """Those of one read, in whatever scopes it is made."""
    for read, results in scope.inner.items():
        for result in results:
            if read != key:
                yield from _results(result, key)
            elif result.source is not None:
                yield result
