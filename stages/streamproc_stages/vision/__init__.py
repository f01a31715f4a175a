"""Recognition on plain arrays, with no engine imports."""
