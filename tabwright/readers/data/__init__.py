"""Files of data to typed, profiled tables."""
