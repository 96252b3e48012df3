"""The checks of one field: is it still filled, do known records keep their values, and do its values look right?"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product, zip_longest

from ..values.parsing import holds_date, read_number
from .baseline import Objection, Trouble
from .chance import Share, fall
from .known import KnownRecords
from .summary import FieldColumn, Table
from .values import AMOUNT, AMOUNTS, GARBLED, LIST, WORDS, digests_of, form_of, is_figure, magnitude_of, say_the_same

_USUAL = 0.9  # the share of items from which a field is not optional, and of known records from which it is stable
_KEPT, _KEPT_WHEN_HEALED = 0.3, 0.8  # how much of its fill rate or its agreement a field must keep
_MOST = 0.8  # the share of values from which a new form is no variety
_COMMON = 0.1  # the share of items from which one of a field's few values is missed
_COMMON_AFTER_ONE_CRAWL = 0.5  # that share, if no other value has come and one crawl is all that is known
_ALWAYS = 0.99  # a share that allows for a stray record
_VOLATILE = 0.5  # the share of known records that keep their value, below which a field is a counter
_LEAST_VALUES = 3  # of known records, to tell by
_RUN = 12  # things of one kind, which may well sell out together
_MOST_FORMS = 6  # a field with more has no fixed form
# By form, the change in the mean logarithm of size that is too much: about eightfold, fourfold and twofold.
_LEAPS = {AMOUNT: 0.9, WORDS: 0.6, LIST: 0.35}
_LEAP_OF_OTHER_AMOUNTS = 1.7  # about fiftyfold: other records may be of a cheaper kind


@dataclass(frozen=True)
class FieldCheck:
    """One field of one crawl (`now`) beside the good crawls (`then`)."""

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
    has_unread_amounts: bool  # some page showed one under a new name
    is_withheld: bool  # on some page the spider could read the field, and left it out
    is_same_language: bool
    beyond_chance: float  # in standard errors

    @property
    def _old(self) -> FieldColumn:
        return self.then.columns[self.field]

    @property
    def _new(self) -> FieldColumn:
        return self.now.columns.get(self.field) or FieldColumn()

    def _has_fallen(self, then: Share, now: Share, kept: float) -> bool:
        return now.value < kept * then.value and fall(then, now) > self.beyond_chance

    def _object(self, trouble: Trouble, detail: str, refutes: bool = False) -> Objection:
        paired = self.known.examples(self.field)
        unpaired = zip_longest(self.then.shown(self.field), self.now.shown(self.field), fillvalue="")
        return Objection(trouble, detail, self.table, self.field, paired or list(unpaired), refutes, bool(paired))

    @property
    def _is_as_before_in_known_records(self) -> bool:
        known = len(self.known.holding(self.field))
        return known > _LEAST_VALUES and self.known.agreeing(self.field) >= _USUAL * known

    def objection(self) -> Objection | None:
        # A crawl that reaches other parts of a site meets other kinds of record.
        if self._is_as_before_in_known_records and not self.is_same_scope and not self.is_healed:
            return None
        if self._are_records_of_another_kind:
            return self._of_values()
        of_known_records = self._of_known_records()
        if of_known_records and of_known_records.refutes and self.is_healed:
            return of_known_records
        return self.of_fill() or of_known_records or self._of_values()

    @property
    def _are_records_of_another_kind(self) -> bool:
        """Whether other start URLs gave only unknown records, and something shows why those lack the field.

        Tools have a brand where books have an author, and a spider may mask the addresses of private sellers.
        """
        if self.is_same_scope or self.is_healed or self.known.pairs:
            return False
        if self.is_withheld:
            return True
        return any(self.now.fill(name) >= _USUAL and not self.then.fill(name) for name in self.now.columns)

    def of_fill(self) -> Objection | None:
        then, now = Share(self._old.filled, self.then.count), Share(self._new.filled, self.now.count)
        if not self._is_lost(then, now):
            return None
        return self._object("fill", f"it is in {now.hits:.0f} of {now.of:.0f}, and was in {then.value:.0%}")

    def _is_lost(self, then: Share, now: Share) -> bool:
        is_gone_with_a_change = self.may_have_changed and now.hits == 0
        if is_gone_with_a_change and then.value > _ALWAYS:
            return True
        if self.is_healed:
            return self._has_fallen(then, now, _KEPT_WHEN_HEALED)
        if then.value < _USUAL:  # on pages with nothing new, a sale may just have ended
            return is_gone_with_a_change and self._has_fallen(then, now, _KEPT)
        if self._should_be_there:
            return self._has_fallen(then, now, _KEPT_WHEN_HEALED)
        may_be_one_run = now.hits > 0 and now.of < _RUN
        return not may_be_one_run and self._has_fallen(then, now, _KEPT)

    @property
    def _should_be_there(self) -> bool:
        """Prices and pictures go when things sell out, but then from the page too. Other facts stay."""
        is_serial_number = self._old.is_unique and all(map(str.isdigit, self.then.shown(self.field) or [""]))
        if self._old.usual_form in AMOUNTS and not is_serial_number:
            return self.has_unread_amounts
        return self.stability.value > _ALWAYS and self._old.usual_form != "address"

    def _of_known_records(self) -> Objection | None:
        compared = self.known.holding(self.field) if self.is_healed else self.known.in_both(self.field)
        now = Share(self.known.agreeing(self.field), len(compared))
        lender = self.known.lender_of(self.field)
        should_stay = bool(lender) or not self._may_change_in_a_day
        usual = self._usual_agreement(now, should_stay)
        if not self.is_healed and not (should_stay and self._is_held_to_old_values(usual)):
            return None
        if not self._has_fallen(usual, now, _KEPT_WHEN_HEALED if self.is_healed else _KEPT):
            return None
        detail = f"{now.hits:.0f} of {now.of:.0f} known records have their old value"
        if lender:
            detail += f"; it now has the values that {lender} had"
        return self._object("values", detail, self._is_refuted(len(compared), lender))

    @property
    def _may_change_in_a_day(self) -> bool:
        """Whether all records may well have got another value since the last crawl."""
        form = self._old.usual_form
        is_state = self._old.values is not None or (is_figure(form) and not self._old.is_unique)
        # States may all change on one day, but then to the same: all is sold out, or updated today.
        is_reshuffled = self.stability.value > _ALWAYS and len(self._new.values or ()) != 1
        return form in AMOUNTS or (is_state and not is_reshuffled)

    def _usual_agreement(self, now: Share, should_stay: bool) -> Share:
        """How often known records keep their value. On a changed site, that is assumed until good crawls show it."""
        if not self.stability.of and should_stay and self.may_have_changed:
            return Share(now.of, now.of)
        return self.stability

    def _is_held_to_old_values(self, usual: Share) -> bool:
        """Files that have only moved to another folder are no fault."""
        if usual.value < _USUAL:
            return False
        return self._old.usual_form != "address" or self.known.saying_else(self.field) > 0

    def _is_refuted(self, compared: int, lender: str) -> bool:
        if self._are_other_amounts:
            return True
        if self.known.saying_else(self.field) < max(_MOST * compared, _LEAST_VALUES):
            return False
        # A redesign may well move the pictures and the pages that it links to.
        is_same_form = self._new.usual_form == self._old.usual_form != "address"
        return bool(lender) or (is_same_form and self.stability.value >= _USUAL)

    @property
    def _are_other_amounts(self) -> bool:
        """Whether known records have, for amounts that used to stay, ones of quite another size."""
        were_steady = self._old.usual_form in AMOUNTS and self.stability.value >= _USUAL
        return were_steady and len(self.known.examples(self.field)) >= _LEAST_VALUES and self._have_known_ones_leapt

    def _of_values(self) -> Objection | None:
        detail = self._of_forms() or self._of_variety() or self._of_few_values() or self._of_sizes()
        return self._object("values", detail) if detail else None

    @property
    def _may_be_other_codes(self) -> bool:
        """One crawl does not show all the forms that other records' codes have, as it does for dates and amounts."""
        if self.crawls > 1 or self.may_have_changed or self.known.pairs or not self._old.is_unique:
            return False
        is_code = is_figure(self._old.usual_form) and self._old.usual_form not in AMOUNTS
        return is_code and not any(map(holds_date, self.then.shown(self.field)))

    def _of_forms(self) -> str:
        old, new = self._old, self._new
        if GARBLED not in old.forms and new.forms.get(GARBLED, 0) >= max(self.beyond_chance, 1):
            return "its text is garbled"
        if len(old.forms) > _MOST_FORMS or new.sampled < self.beyond_chance:
            return ""
        if self._may_be_other_codes:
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
        """A value that many items had and none has, if it is now spelt otherwise or never used to change."""
        old, new = self._old, self._new
        if not old.values or not new.values or (is_figure(old.usual_form) and old.usual_form != "bool"):
            return ""
        gone, added = self._gone_values(old.values, new.values), new.values.keys() - old.values.keys()
        for value, other in product(gone, added):
            if say_the_same(digests_of(value), digests_of(other)):
                return f"'{value}' is now written '{other}'"
        return "" if self._may_values_go(bool(added)) else self._of_missed_values(gone, bool(added))

    def _gone_values(self, old: dict[str, float], new: dict[str, float]) -> dict[str, float]:
        """The values that are missing beyond chance, each with the share of items that had it."""
        shares = {value: Share(count, self._old.filled) for value, count in old.items() if value not in new}
        now = Share(0, self._new.filled)
        return {value: share.value for value, share in shares.items() if self._has_fallen(share, now, 1)}

    def _may_values_go(self, has_new_values: bool) -> bool:
        """Whether the life of the site, or the reach of the crawl, explains that one of a few values is gone."""
        if not self.is_same_scope:
            return True
        if self.stability.of > 0 and self.stability.value < (_USUAL if has_new_values else 1):
            return True
        # What all items of one crawl share may tell of that crawl, as the day of the week does.
        if len(self._new.values or ()) == 1 and has_new_values and self._old.usual_form != "bool":
            return True
        # If no known record has changed, those with the value have only left.
        return 0 < len(self.known.pairs) == self.known.agreeing(self.field)

    def _of_missed_values(self, gone: dict[str, float], has_new_values: bool) -> str:
        least = _COMMON if has_new_values or self.crawls > 1 else _COMMON_AFTER_ONE_CRAWL
        for value, share in gone.items():
            if share >= least:
                return f"none has the value '{value}', which {share:.0%} had"
        return ""

    @property
    def _have_known_ones_leapt(self) -> bool:
        """Whether the same records have amounts of another size, and the crawl has not just met dearer things."""
        pairs = [(read_number(then), read_number(now)) for then, now in self.known.examples(self.field)]
        leaps = [abs(magnitude_of(then) - magnitude_of(now)) for then, now in pairs if None not in (then, now)]
        return bool(leaps) and min(leaps) > _LEAPS[AMOUNT] / 2

    @property
    def _are_sizes_comparable(self) -> bool:
        old, new = self._old, self._new
        if not self.is_same_language or old.usual_form not in _LEAPS or old.usual_form != new.usual_form:
            return False
        if min(old.sampled, new.sampled) <= 2 * self.beyond_chance:
            return False
        is_counter = self.stability.of > 0 and self.stability.value < _VOLATILE  # which may be anything
        return bool(old.magnitudes) and not is_counter

    def _of_sizes(self) -> str:
        if not self._are_sizes_comparable:
            return ""
        old, new, form = self._old, self._new, self._old.usual_form
        leap = new.magnitudes / new.sampled - old.magnitudes / old.sampled
        is_like_for_like = form != AMOUNT or self.is_healed or self._have_known_ones_leapt or not new.magnitudes
        if abs(leap) < (_LEAPS[form] if is_like_for_like else _LEAP_OF_OTHER_AMOUNTS):
            return ""
        if not new.magnitudes:
            return "its values are all 0"
        return f"its values are about {10 ** abs(leap):.0f} times {'larger' if leap > 0 else 'smaller'}"


def is_usual(column: FieldColumn, value: object) -> bool:
    """Whether a value is of a field's forms, and no text far longer or shorter than its others."""
    form = form_of(value)
    leap = magnitude_of(value) - column.magnitudes / column.sampled
    return _has_form(column, form) and (form != WORDS or abs(leap) < _LEAPS[WORDS])


def _has_form(column: FieldColumn, form: str) -> bool:
    """Whether a form is one of a field's. Free text may hold digits anywhere."""
    is_free_text = WORDS in column.forms and (form == "code" or {"a", "0"} <= set(form))
    return form in column.forms or is_free_text
