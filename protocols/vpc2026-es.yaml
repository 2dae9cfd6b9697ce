# Track 2 of the VoicePrivacy Challenge 2026 in Spanish, for a GPU. Untested, as vpc2026 is.
version: 1
name: vpc2026-es
extends: vpc2026
data:
  train: {kaldi: train_spanish}
  eval:
    libri_dev: null
    libri_test: null
    IEMOCAP_dev: null
    IEMOCAP_test: null
    es_dev: {enrol: {kaldi: es_dev_enrolls}, trial: {kaldi: es_dev_trials_mixed}}
    es_test: {enrol: {kaldi: es_test_enrolls}, trial: {kaldi: es_test_trials_mixed}}
encoders:
  tuned: {train: {epochs: 10}}
utility:
  wer:
    use: wer
    model: openai/whisper-large-v3
    language: es
    padding: silence
    text: vpc2026
    datasets: [es_dev, es_test]
  emotion: null
