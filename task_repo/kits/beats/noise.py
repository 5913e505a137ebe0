"""The runtime's builders of noise, under the names that a beat task's `task.yaml` has for them."""

from runtime.preparing.noise import build_noise as recorded
from runtime.preparing.noise import synthetic_noise as synthetic

__all__ = ["recorded", "synthetic"]
