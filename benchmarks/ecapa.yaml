# A small ECAPA-TDNN from scratch on libri-mini's clear speech. Add --set for other presets.
extends: libri-mini
suite: null
encoders:
  ecapa: {use: ecapa, preset: small}
anonymizers: null
attackers:
  ecapa: {use: lazy-informed, encoder: ecapa}
utility: null
