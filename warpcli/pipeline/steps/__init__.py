"""What each command does to one frame."""
