"""The inversion encoder, which learns to turn anonymized frames back into clear ones.

`method` is the plugin. `frames` come from frozen models, `alignment` pairs them, `voices` tells the
targets apart, `regression` learns a map for each, and `session_whitening` finishes the embeddings.
"""
