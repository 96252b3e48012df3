"""Decides what each page means for its page type: check, review, merge, and the incidents and lessons that follow."""
