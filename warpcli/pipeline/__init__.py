"""Takes frames from files to files: plan, read, step, write."""
