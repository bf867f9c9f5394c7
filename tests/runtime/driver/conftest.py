"""No variable of the user's chooses a device or a library here."""

from harness.hip_fixtures import plain_environment  # noqa: F401
