"""The evidence that a delivery is sound: its checks, and its baseline with the shortcuts."""
