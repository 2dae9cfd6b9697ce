version: 1
extends: base.yaml
name: every-key
note: A protocol with each key of version 1.
seed: 3
ranking: {group: mean, max_wer: 60}
data:
  fit: {manifest: manifest.csv, split: train}
  targets: {only: ids.txt}
  allow_overlap: false
  eval:
    small: {trials: all}
encoders:
  pulse: {use: harmonics, shrinkage: 0.2}
anonymizers:
  mcadams: {use: mcadams, alpha: [0.6, 0.8], timeout: 100}
  mix: {use: "quick.py:Mix", targets: same-gender, level: speaker}
attackers:
  semi: {use: semi-informed, encoder: pulse, whiten: 0.5, snorm: 10, copies: 2, repeats: 2}
  cleaned: {use: lazy-informed, encoder: spectrum, purify: [quantize, {use: restore, copies: 2}]}
  grl: {use: grl, encoder: pulse, weight: 0.5, start_epoch: 2, train: {batch: 8, epochs: 3}}
  fusion: {use: fusion, attackers: [lazy, semi], folds: 1}
utility:
  pesq: pesq
