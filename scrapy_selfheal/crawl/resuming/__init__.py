"""Lets a callback go on after it has failed on one odd record, by giving it the rest of its page.

The traceback shows the loops that it was in (`scopes`, `loops`). Their expressions give the records that it has seen
(`evaluating`), which are taken out of the page (`cutting`). `rest` checks that the other records will then give what
they would have given, and that nothing is done twice (`effects`). `attempts` calls the callback.

So it is not called again if a value rests on other records (a rank, a sum), if the code before the loop does something
that lasts, or if a whole column has another form. An effect is missed if it is a call into a library whose result is
used and whose name does not show it, as in `number = ledger.register(url)`.
"""
