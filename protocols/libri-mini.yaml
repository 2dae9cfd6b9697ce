# 2.6 hours of LibriSpeech, for a CPU. Pass the folder that holds LibriSpeech/ as --data.
version: 1
name: libri-mini
data:
  train: {librispeech: LibriSpeech, only: libri-mini/train.txt}
  targets: {librispeech: LibriSpeech, only: libri-mini/target.txt}
  eval:
    libri:
      enrol: {librispeech: LibriSpeech, only: libri-mini/enrol.txt}
      trial: {librispeech: LibriSpeech, only: libri-mini/trial.txt}
      trials: same-gender
encoders:
  stem: {use: whisper-stats, model: openai/whisper-tiny}
  ge2e: {use: ge2e}
  harmonics: {use: harmonics}
  whisper-head: {use: ssl, model: openai/whisper-tiny, layers: [0, 2], width: 128}
  batch-mean-opponent: {use: ecapa, preset: small}
anonymizers:
  mcadams: {use: mcadams}
  batch-mean:
    use: batch-mean
    encoder: batch-mean-opponent
    blocks: 1
    hidden: 256
    dropout: 0
    train: {steps: 1000, batch: 8}
  knn-vc: {use: knn-vc}
  private-knn-vc: {use: private-knn-vc, duration_weight: 0.7, clusters: 8}
  asr-bn: {use: asr-bn}
attackers:
  lazy-stem: {use: lazy-informed, encoder: stem}
  lazy-ge2e: {use: lazy-informed, encoder: ge2e}
  semi-stem: {use: semi-informed, encoder: stem}
  semi-ge2e: {use: semi-informed, encoder: ge2e}
  semi-harmonics: {use: semi-informed, encoder: harmonics}
  semi-whisper-head: {use: semi-informed, encoder: whisper-head}
  restored-stem: {use: semi-informed, encoder: stem, purify: [{use: restore, copies: 2}]}
  restored-ge2e: {use: semi-informed, encoder: ge2e, purify: [{use: restore, copies: 2}]}
  fusion:
    use: fusion
    attackers: [semi-stem, semi-ge2e, semi-harmonics, restored-stem, restored-ge2e]
utility:
  pesq: {use: pesq}
  wer: {use: wer, model: openai/whisper-tiny}
