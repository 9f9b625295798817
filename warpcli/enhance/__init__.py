"""HDRNet: its network in NumPy, its model files, its training, and grids fitted without one."""
