"""Times the ops beside what users would run instead, and whole jobs beside their bare codecs."""
