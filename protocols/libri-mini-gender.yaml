# Whether an attacker can still infer gender after voice conversion, on libri-mini, for a CPU.
version: 1
name: libri-mini-gender
extends: libri-mini
suite: null
data:
  eval: {libri: {pool: null, gallery: null}}
encoders:
  batch-mean-opponent: null
  whisper: {use: whisper-stats, model: openai/whisper-tiny, layer: [0, 1, 2]}
anonymizers:
  batch-mean: null
  private-knn-vc: null
  asr-bn: null
  knn-vc-same-gender: {use: knn-vc, targets: same-gender}
attributes:
  gender: {use: probe, label: gender, encoder: whisper}
utility: null
