import fed_support  # noqa: F401  (first, so that test modules can import the task's packages)
