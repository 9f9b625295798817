import os

# torch reads this when it is imported. Left to spin, its idle threads take the cores from the other test workers.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
