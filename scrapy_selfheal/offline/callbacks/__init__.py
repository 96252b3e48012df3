"""Finds a spider's callbacks, and the one that reads each saved page. It runs in the child process."""
