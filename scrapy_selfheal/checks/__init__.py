"""What looks for trouble: the gate and the detectors before a callback, and the watches after it."""
