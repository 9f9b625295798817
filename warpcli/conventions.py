"""What the files, the kernels and their references must agree on. docs/conventions.md has the rest."""

# A vector is unknown if a component is NaN, or further from 0 than this. It is Middlebury's limit, and it keeps a
# position within a 32-bit integer. Every kernel is compiled with it as a macro.
LARGEST_FLOW = 1e9
