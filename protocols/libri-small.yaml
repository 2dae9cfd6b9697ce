# libri-mini, with one utterance each of 221 more training speakers. Needs all of train-clean-100.
version: 1
name: libri-small
extends: libri-mini
data:
  train: {only: libri-small/train.txt}
