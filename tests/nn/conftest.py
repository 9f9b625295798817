import logging

import torch  # noqa: F401  (which sets the logger up)

# pytest gives a handler to each logger that does not propagate. With one, torch describes every graph that it traces,
# and that is a third of these tests' time.
logging.getLogger("torch.__trace").propagate = True
