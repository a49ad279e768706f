"""What may be asked of a running engine. Each query runs beside the loop, and returns values that never change."""
