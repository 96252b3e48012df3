"""What looks for trouble: the gate and the detectors before a callback, and the watches after it.

To deal with a new kind of change, write a function and add it to a table:

- To notice it before the callback: take a `Layout` and an `Examination`, yield a `Change` of a new `Kind` (see
  `changes.py`), and join `detectors.DETECTORS`. Layouts of JSON come too, so check `is_markup` before replaying reads.
- To heal it: take a `Draft` and a `Task`, set the draft's restoration, and join `WAYS` in `ways/restoring.py`.
- To raise an alarm after the callback: take a `Visit` and the `Knowledge`, give a `Finding`, and join
  `watches.WATCHES`.

A kind's `Effect` decides what follows. A change that `BREAKS` or `ALTERS` a read is proven and restored. One that
`MISLEADS` it is flagged, unless the first crawl met the same; it names the field if it has `wrong_texts`. A page is in
question only if it differs from every layout that it is set beside.

`DETECTORS` see only pages that do not pass the gate: sampled ones, those with new mark-up, and all once one has been in
trouble. A change that needs no new mark-up must also be in the gate's own detectors, which run on nearly every healthy
page and so must be cheap. `tests/healing/bench.py` tries a callback on old and new pages without a crawl.
"""
