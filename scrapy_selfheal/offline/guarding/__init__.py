"""Keeps a spider that is only tried from doing harm: to files, to servers, or by never ending."""
