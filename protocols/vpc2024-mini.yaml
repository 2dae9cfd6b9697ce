# The challenge's LibriSpeech test lists under a fusion of five of libri-mini's attackers, for a CPU.
# --data must hold LibriSpeech/ and the challenge's libri_test_* folders, which need no audio.
version: 1
name: vpc2024-mini
extends: libri-mini
note: The attackers are ours and were fitted on 96 minutes, where the challenge's has 360 hours.
data:
  targets: null
  eval:
    libri: null
    libri_test:
      enrol: {kaldi: libri_test_enrolls, audio: LibriSpeech/test-clean}
      trial: {kaldi: [libri_test_trials_f, libri_test_trials_m], audio: LibriSpeech/test-clean}
encoders: {batch-mean-opponent: null, whisper-head: null, inversion: null, prosody: null}
anonymizers: {batch-mean: null, knn-vc: null, private-knn-vc: null, asr-bn: null}
attackers: {semi-whisper-head: null, text: null}
utility: null
ranking: {group: mean}
challenge_summary: {original: lazy-ge2e, anonymized: fusion}
