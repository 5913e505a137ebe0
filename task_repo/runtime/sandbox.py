"""`Worker` under the path from which tasks have imported it."""

from runtime.worker import Worker

__all__ = ["Worker"]
