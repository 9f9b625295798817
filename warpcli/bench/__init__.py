"""Times the ops beside what users would run instead, and beside a plain copy of the same bytes."""
