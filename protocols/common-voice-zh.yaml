# Mandarin from Common Voice (CC0), split automatically, for a CPU. --data must hold its zh-CN/.
version: 1
name: common-voice-zh
suite: quick-1
data:
  corpus: {manifest: zh-CN/validated.tsv}
  split: {target_speakers: 0, eval_speakers: 30, train_speakers: 80, trial_utterances: 4, train_utterances: 8}
anonymizers:
  mcadams: {use: mcadams}
utility:
  cer: {use: wer, model: openai/whisper-base, language: zh}
