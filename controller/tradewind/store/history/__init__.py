"""Paged reads of history. A page goes on from the key of the last row, so its cost does not grow with its depth."""
