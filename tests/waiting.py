import time
from contextlib import suppress


def wait_until(condition, timeout=30, tolerating=()):
    """Poll for what another process gives no sign of. Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(tolerating):
            if value := condition():
                return value
        time.sleep(0.02)
    raise TimeoutError(f"{condition} did not come true in {timeout} s")
