"""The settings of an image, for tests that call a builder directly."""

from runtime.scores.scale import Scale
from runtime.settings import Settings


def settings_with(parts, sources=None, protocol=None):
    return Settings("t", "", protocol or {}, Scale(), "official", {}, {}, None, sources or {}, parts, [], [])
