"""Arithmetic on flows and frames that needs no kernel."""
