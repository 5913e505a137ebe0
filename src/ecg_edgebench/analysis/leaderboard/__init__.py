"""Rank the models of many runs by their entries' final scores."""
