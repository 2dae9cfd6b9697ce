# A small ECAPA-TDNN from scratch on libri-mini's clear speech. Add --set for other presets.
extends: libri-mini
encoders:
  ecapa: {use: ecapa, preset: small}
anonymizers: null
attackers:
  lazy-stem: null
  lazy-ge2e: null
  semi-stem: null
  semi-ge2e: null
  semi-harmonics: null
  semi-whisper-head: null
  restored-stem: null
  restored-ge2e: null
  fusion: null
  ecapa: {use: lazy-informed, encoder: ecapa}
utility: null
