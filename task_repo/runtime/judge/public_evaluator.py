"""The `judge/evaluator.py` of a task whose evaluator is public."""

from runtime.settings import resolve

evaluate = resolve("public.evaluator:evaluate")
