"""A fresh simulated machine for each test."""

from harness.hip_fixtures import *  # noqa: F403
