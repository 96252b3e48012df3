"""The child process that runs a spider. Start at `run` in `parent`."""
