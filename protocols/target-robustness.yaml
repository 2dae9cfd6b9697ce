# Franzreb et al. 2026 at full size, for a GPU. Untested.
# docs/results/target-robustness.md shows what --data must hold.
version: 1
name: target-robustness
extends: target-robustness-mini
note: ASR-BN is our trainable variant, and private kNN-VC has k-means units in place of phones.
data:
  train: {only: null, split: train-clean-360}
  targets: {only: null, split: train-clean-100, first: 40}
  eval:
    libri:
      enrol: {only: null, split: test-clean, first: 10}
      trial: {only: null, split: test-clean, skip: 10}
encoders:
  spane: {use: ecapa, preset: spane}
  challenge: {use: ecapa, preset: vpc2024}
anonymizers:
  private-knn-vc: &published {model: microsoft/wavlm-large, vocoder: prematch_g_02500000.pt}
  private-knn-vc-s: *published
  private-knn-vc-3-16: *published
  private-knn-vc-3-16-s: *published
  knn-vc: *published
  knn-vc-s: *published
attackers:
  target-classifier: {encoder: spane}
  grl: {encoder: spane}
  grl-from-1: {encoder: spane, repeats: 1}
  grl-from-7: null
  grl-from-19: null
  grl-from-4: {use: grl, encoder: spane, start_epoch: 4}
  grl-from-10: {use: grl, encoder: spane, start_epoch: 10}
  challenge: {use: semi-informed, encoder: challenge, snorm: 0, repeats: 3}
utility:
  wer: {use: wer}
tables:
  start-epoch:
    rows:
      - {attacker: grl-from-1, label: 1 of 10}
      - {attacker: grl-from-4, label: 4 of 10}
      - {attacker: grl, label: 7 of 10}
      - {attacker: grl-from-10, label: 10 of 10}
      - {attacker: target-classifier, label: never}
  recognisers:
    title: The challenge's ECAPA beside SpAnE's larger one
    intervals: true
    metric: unlink_eer
    rows: systems
    columns:
      - {attacker: challenge, label: Challenge}
      - {attacker: target-classifier, label: SpAnE}
