"""Runs a spider's callbacks on given pages, in a child process that can download nothing."""
