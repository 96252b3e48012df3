"""Gives a changed page the form that its callback knows: by putting names back, or by rebuilding its records.

To put names back, the old pages are laid over each other as one outline, and so is the new page. The boxes that held
what the callback took are found first, anywhere on the page, by their tags and texts. Their contents are then paired by
tags, structure, position, captions and shared texts. Last, the names that queries go through are put around them.
A box gets no old names if it is as like one that the spider passed over, or if its records seem to have changed state.

Rebuilding follows a plan, made of a layout's stored pages and reads. Its targets are the texts that the reads give. Its
templates are old pages, cut down for as long as a read still gives its result. A group's title belongs to its records:
a spider that took only some groups gets those with the same titles, and nothing if those are gone.
"""
