import logging
from functools import partial

import pytest
import torch  # noqa: F401  (which sets the logger up)

from tests.nn import originals

# pytest gives a handler to each logger that does not propagate. With one, torch describes every graph that it traces,
# and that is a third of these tests' time.
logging.getLogger("torch.__trace").propagate = True


@pytest.fixture(params=["computed", pytest.param("recorded", marks=pytest.mark.real_data)])
def original(request):
    """Gives a case's inputs, with what the original op makes of them."""
    if request.param == "computed":
        return originals.computed
    return partial(originals.recorded, request.getfixturevalue("data"))
