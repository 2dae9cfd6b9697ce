"""Speech corpora, converted at the boundary into plain utterances and trials."""
