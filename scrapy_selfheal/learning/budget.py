"""What a crawl may spend on learning before any page needs it."""

from __future__ import annotations

from time import process_time

from ..policy import Policy

FREE_PAGE_TYPES = 12  # new ones that a crawl takes up, whatever its budget
_FREE_IF_BROAD = 5  # the others are taken up once they come back
MANY_PAGES = 20  # of one page type, which make it worth taking up in any crawl

# CPU seconds. Prices are estimates, so that a small crawl learns the same on any machine.
_ALLOWANCE = 1.0
_PAGE_TYPE_PRICE, _WRAPPER_PRICE, _TAG_PRICE = 0.04, 0.02, 0.00005


class Budget:
    """An allowance, and a share of the CPU time that the crawl uses. Page types that come back may overdraw it."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._started = policy, process_time()
        self._spent = 0.0
        self._page_types = 0
        self.is_broad = False  # the crawl goes to many sites, most of which it may never see again

    def takes_page_type(self, pages: int, was_passed_over: bool) -> bool:
        """Whether to sample and store a new one, of which this is the `pages`th page."""
        if self._page_types < (_FREE_IF_BROAD if self.is_broad else FREE_PAGE_TYPES):
            self._page_types += 1
            return True
        least_balance = -_ALLOWANCE if was_passed_over else _ALLOWANCE + _PAGE_TYPE_PRICE
        if pages < MANY_PAGES and self._balance < least_balance:
            return False
        self._spent += _PAGE_TYPE_PRICE
        return True

    def takes_samples(self, tags: int, pages: int, has_come_back: bool) -> bool:
        """Whether to induce a wrapper now, from samples with so many tags, for a page type that has had `pages`."""
        may_not_come_back = self.is_broad and not has_come_back and pages < MANY_PAGES
        if may_not_come_back and self._policy.learning_share < 1:
            return False
        price = _WRAPPER_PRICE + _TAG_PRICE * tags
        if tags > self._policy.most_tags_ahead or self._balance < (0 if has_come_back else price):
            return False
        self._spent += price
        return True

    @property
    def _balance(self) -> float:
        share = self._policy.learning_share
        crawling = max(process_time() - self._started - self._spent, 0)
        return _ALLOWANCE + share / (1 - share) * crawling - self._spent if share < 1 else float("inf")
