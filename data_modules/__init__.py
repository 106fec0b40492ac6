"""Image files, caches, splits and one DataModule per data set."""
