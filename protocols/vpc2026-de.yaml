# Track 2 of the VoicePrivacy Challenge 2026 in German, for a GPU. Untested, as vpc2026 is.
version: 1
name: vpc2026-de
extends: vpc2026
data:
  train: {kaldi: train_german}
  eval:
    libri_dev: null
    libri_test: null
    IEMOCAP_dev: null
    IEMOCAP_test: null
    de_dev: {enrol: {kaldi: de_dev_enrolls}, trial: {kaldi: de_dev_trials_mixed}}
    de_test: {enrol: {kaldi: de_test_enrolls}, trial: {kaldi: de_test_trials_mixed}}
encoders:
  tuned: {train: {epochs: 10}}
utility:
  wer:
    use: wer
    model: openai/whisper-large-v3
    language: de
    padding: silence
    text: vpc2026
    datasets: [de_dev, de_test]
  emotion: null
