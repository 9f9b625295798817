"""Compiles a kernel for the processor at hand, on first use, and caches it."""
