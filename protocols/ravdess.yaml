# What is left of four emotions, and how natural it sounds, on RAVDESS (CC BY-NC-SA 4.0), for a CPU.
# --data must hold its Audio_Speech_Actors_01-24, and LibriSpeech for the converters' targets.
version: 1
name: ravdess
extends: libri-mini
suite: null
data:
  eval:
    libri: null
    ravdess:
      trial: {ravdess: Audio_Speech_Actors_01-24, where: {emotion: [angry, happy, neutral, sad]}}
      trials: none
utility:
  pesq: null
  wer: null
  emotion: {use: emotion}
  mos: {use: mos}
