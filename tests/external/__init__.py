"""A package, so that its files may share names with the other tests."""
