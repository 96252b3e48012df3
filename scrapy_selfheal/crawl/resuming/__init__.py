"""Lets a callback go on after it has failed on one odd record, by giving it the rest of its page.

The traceback shows the loops that it was in (`scopes`, `loops`). Their expressions give the records that it has seen
(`evaluating`), which are taken out of the page (`cutting`). `rest` checks that the other records will then give what
they would have given, and that nothing is done twice (`effects`). `attempts` calls the callback.
"""
