"""Draws results as one offline page, and as tables and figures for a paper. It runs nothing."""
