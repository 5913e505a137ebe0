"""What every task's images share: downloads, prepared data, the pipe and the confined worker."""
