# Track 2 of the VoicePrivacy Challenge 2026 in French, for a GPU. Untested, as vpc2026 is.
version: 1
name: vpc2026-fr
extends: vpc2026
data:
  train: {kaldi: train_french}
  eval:
    libri_dev: null
    libri_test: null
    IEMOCAP_dev: null
    IEMOCAP_test: null
    fr_dev: {enrol: {kaldi: fr_dev_enrolls}, trial: {kaldi: fr_dev_trials_mixed}}
    fr_test: {enrol: {kaldi: fr_test_enrolls}, trial: {kaldi: fr_test_trials_mixed}}
encoders:
  tuned: {train: {epochs: 10}}
utility:
  wer:
    use: wer
    model: openai/whisper-large-v3
    language: fr
    padding: silence
    text: vpc2026
    datasets: [fr_dev, fr_test]
  emotion: null
