"""Raw frames, fixes and events in MCAP segments."""
