"""Code that a family of tasks shares. A task names its kits in `task.yaml`."""
