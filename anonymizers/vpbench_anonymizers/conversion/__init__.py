"""What the voice converters share: content features, vocoders and clustering."""
