"""Times detection. It needs no library beyond detection's own, so it runs on a bare GPU host."""
