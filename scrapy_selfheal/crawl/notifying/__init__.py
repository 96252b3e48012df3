"""SELFHEAL_NOTIFY: one message for each spider and change, and one when that is over.

The `notifier` picks the moments. `news` decides what there is to tell, and `texts` words it. The `outbox` keeps it in
the store until the `sender` has delivered it.
"""
