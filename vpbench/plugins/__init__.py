"""What a plugin is, and how one is found, configured and identified."""
