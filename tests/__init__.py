import os

# The libraries read these when they are imported. Left to spin, their idle threads take the other workers' cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command has it
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # a large tensor is faulted in by huge pages
