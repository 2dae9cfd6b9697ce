# 2.6 hours of LibriSpeech, for a CPU. Pass the folder that holds LibriSpeech/ as --data.
version: 1
name: libri-mini
suite: standard-1
data:
  train: {librispeech: LibriSpeech, only: libri-mini/train.txt}
  targets: {librispeech: LibriSpeech, only: libri-mini/target.txt}
  eval:
    libri:
      enrol: {librispeech: LibriSpeech, only: libri-mini/enrol.txt}
      trial: {librispeech: LibriSpeech, only: libri-mini/trial.txt}
      trials: same-gender
      pool: [2, 4, 8]
      gallery: [2, 5, 10, 20]
encoders:
  batch-mean-opponent: {use: ecapa, preset: small}
anonymizers:
  mcadams: {use: mcadams}
  batch-mean:
    use: batch-mean
    encoder: batch-mean-opponent
    blocks: 2
    hidden: 256
    strength: 0.03
    dropout: 0
    chunk_seconds: 4
    perceptual_weight: 0.2
    train: {steps: 1200, batch: 8}
  knn-vc: {use: knn-vc}
  private-knn-vc: {use: private-knn-vc, duration_weight: 0.7, clusters: 8}
  asr-bn: {use: asr-bn}
utility:
  pesq: {use: pesq}
  wer: {use: wer, model: openai/whisper-tiny}
