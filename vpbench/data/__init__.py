"""Reads what users bring: audio, corpora, trial lists and score files.

Each layout of a corpus has a reader (`manifest`, `kaldi`, `lhotse`, `librispeech`, `folder`) that
lists its utterances. `inventory` then checks and hashes their audio, and `trials` says which of
them are compared. This package may import only `files`, `keys`, `problems` and the other small
modules beside them.
"""
