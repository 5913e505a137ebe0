"""One offline page from results, comparisons, audits and runs. What a result holds chooses its sections."""
