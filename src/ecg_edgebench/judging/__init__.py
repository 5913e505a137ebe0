"""From a submission and a cohort to a result: the data cache, staging, runners and the cache of results."""
