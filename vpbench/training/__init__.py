"""The one loop that trains every neural speaker encoder, under every objective."""
