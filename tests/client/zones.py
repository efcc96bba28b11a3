import os
import time
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def in_tokyo():
    """The machine's time zone is nine hours ahead of UTC."""
    try:
        with patch.dict(os.environ, TZ="JST-9"):
            time.tzset()
            yield
    finally:
        time.tzset()
