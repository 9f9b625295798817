"""Enhancement: the models in NumPy, their files and training, steadiness in time, and fitting grids and LUTs."""
