"""Runs a graph of clips: names its outputs, checks them against the disk, schedules the work and reports on it."""
