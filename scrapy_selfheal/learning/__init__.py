"""What healthy and healed pages teach, and how that becomes a version."""
