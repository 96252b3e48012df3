"""The checks of one field: is it still filled, do known records keep their values, and do its values look right?"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest

from .baseline import Finding, Trouble
from .chance import Share, fall
from .known import KnownRecords
from .summary import Column, Table
from .values import AMOUNT, GARBLED, LIST, WORDS, form_of, is_figure, magnitude_of

_USUAL = 0.9  # the share of items from which a field is not optional, and of known records from which it is stable
_KEPT, _KEPT_WHEN_HEALED = 0.3, 0.8  # how much of its fill rate or its agreement a field must keep
_MOST = 0.8  # the share of values from which a new form is no variety
_COMMON = 0.1  # the share of items from which one of a field's few values is missed
_LEAST_VALUES = 3
_MOST_FORMS = 6  # a field with more has no fixed form
# By form, the change in the mean logarithm of size that is too much: about eightfold, fourfold and twofold.
_LEAPS = {AMOUNT: 0.9, WORDS: 0.6, LIST: 0.35}
_LEAP_OF_OTHER_AMOUNTS = 1.7  # about fiftyfold: other records may be of a cheaper kind


@dataclass(frozen=True)
class FieldCheck:
    table: str
    field: str
    then: Table
    now: Table
    known: KnownRecords
    stability: Share  # how often it stayed the same between good crawls
    crawls: int  # good ones
    is_same_scope: bool
    is_healed: bool
    may_have_changed: bool  # the site
    is_same_language: bool
    beyond_chance: float  # in standard errors

    @property
    def _old(self) -> Column:
        return self.then.columns[self.field]

    @property
    def _new(self) -> Column:
        return self.now.columns.get(self.field) or Column()

    def _has_fallen(self, then: Share, now: Share, kept: float) -> bool:
        return now.value < kept * then.value and fall(then, now) > self.beyond_chance

    def _finding(self, trouble: Trouble, detail: str, refutes: bool = False) -> Finding:
        paired = self.known.examples(self.field)
        unpaired = zip_longest(self.then.shown(self.field), self.now.shown(self.field), fillvalue="")
        return Finding(trouble, detail, self.table, self.field, paired or list(unpaired), refutes, bool(paired))

    def of_fill(self) -> Finding | None:
        then, now = Share(self._old.filled, self.then.count), Share(self._new.filled, self.now.count)
        if self.may_have_changed and now.hits == 0 and then.value > 0.99:
            is_lost = True
        elif self.is_healed:
            is_lost = self._has_fallen(then, now, _KEPT_WHEN_HEALED)
        elif then.value >= _USUAL:
            is_lost = self._has_fallen(then, now, _KEPT)
        else:  # on pages with nothing new, a sale may just have ended
            is_lost = self.may_have_changed and now.hits == 0 and self._has_fallen(then, now, _KEPT)
        detail = f"it is in {now.hits:.0f} of {now.of:.0f}, and was in {then.value:.0%}"
        return self._finding("fill", detail) if is_lost else None

    def of_known_records(self) -> Finding | None:
        compared = self.known.holding(self.field) if self.is_healed else self.known.in_both(self.field)
        now = Share(self.known.agreeing(self.field), len(compared))
        lender = self.known.lender_of(self.field)
        may_change = is_figure(self._old.usual_form) or self._old.values is not None
        usual = self.stability
        if not usual.of and (lender or not may_change) and self.may_have_changed:
            usual = Share(now.of, now.of)
        if not self.is_healed and ((may_change and not lender) or usual.value < _USUAL):
            return None
        if not self.is_healed and self._old.usual_form == "address" and not self.known.saying_else(self.field):
            return None
        if not self._has_fallen(usual, now, _KEPT_WHEN_HEALED if self.is_healed else _KEPT):
            return None
        detail = f"{now.hits:.0f} of {now.of:.0f} known records have their old value"
        if lender:
            detail += f"; it now has the values that {lender} had"
        # A redesign may well move the pictures and the pages that it links to.
        is_same_form = self._new.usual_form == self._old.usual_form != "address"
        says_else = self.known.saying_else(self.field) >= max(_MOST * now.of, _LEAST_VALUES)
        return self._finding("values", detail, says_else and usual.value >= _USUAL and (is_same_form or bool(lender)))

    def of_values(self) -> Finding | None:
        detail = self._of_forms() or self._of_variety() or self._of_few_values() or self._of_sizes()
        return self._finding("values", detail) if detail else None

    def _of_forms(self) -> str:
        old, new = self._old, self._new
        if GARBLED not in old.forms and new.forms.get(GARBLED, 0) >= max(self.beyond_chance, 1):
            return "its text is garbled"
        if len(old.forms) > _MOST_FORMS or new.sampled < self.beyond_chance:
            return ""
        now = Share(sum(count for form, count in new.forms.items() if _has_form(old, form)), new.sampled)
        is_other = self._has_fallen(Share(old.sampled, old.sampled), now, 1 - _MOST)
        return "its values have another form" if is_other else ""

    def _of_variety(self) -> str:
        old, new = self._old, self._new
        was_varied = old.values is None and old.is_unique
        if was_varied and len(new.values or ()) == 1 and new.filled > max(self.beyond_chance, 1):
            return "its values are all the same, where each record had its own"
        return ""

    def _of_few_values(self) -> str:
        """A value that many items had and none has, if another replaces it or it never used to change."""
        old, new = self._old, self._new
        if not old.values or not new.values or (is_figure(old.usual_form) and old.usual_form != "bool"):
            return ""
        is_replaced = not new.values.keys() <= old.values.keys()
        is_living = self.stability.of > 0 and self.stability.value < (_USUAL if is_replaced else 1)
        # What all items of one crawl share may tell of that crawl, as the day of the week does.
        is_of_the_crawl = len(new.values) == 1 and is_replaced and (self.crawls < 2 or len(old.values) > 1)
        if is_living or (is_of_the_crawl and old.usual_form != "bool") or not self.is_same_scope:
            return ""
        least = _COMMON if is_replaced or self.crawls > 1 else 0.5
        for value, count in old.values.items():
            then = Share(count, old.filled)
            if value not in new.values and then.value >= least and self._has_fallen(then, Share(0, new.filled), 1):
                return f"none has the value '{value}', which {then.value:.0%} had"
        return ""

    def _of_sizes(self) -> str:
        old, new, form = self._old, self._new, self._old.usual_form
        is_comparable = self.is_same_language and form in _LEAPS and form == new.usual_form
        if not is_comparable or min(old.sampled, new.sampled) <= 2 * self.beyond_chance:
            return ""
        if self.stability.of and self.stability.value < 0.5:  # a counter or a stock level may be anything
            return ""
        leap = new.magnitudes / new.sampled - old.magnitudes / old.sampled
        have_known_ones_changed = self.known.agreeing(self.field) < (1 - _MOST) * len(self.known.holding(self.field))
        if abs(leap) < (_LEAPS[form] if form != AMOUNT or have_known_ones_changed else _LEAP_OF_OTHER_AMOUNTS):
            return ""
        return f"its values are about {10 ** abs(leap):.0f} times {'larger' if leap > 0 else 'smaller'}"


def is_usual(column: Column, value: object) -> bool:
    """Whether a value is of a field's forms, and no text far longer or shorter than its others."""
    form = form_of(value)
    leap = magnitude_of(value) - column.magnitudes / column.sampled
    return _has_form(column, form) and (form != WORDS or abs(leap) < _LEAPS[WORDS])


def _has_form(column: Column, form: str) -> bool:
    """Whether a form is one of a field's. Free text may hold digits anywhere."""
    is_free_text = WORDS in column.forms and (form == "code" or {"a", "0"} <= set(form))
    return form in column.forms or is_free_text
