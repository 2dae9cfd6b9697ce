# How much of v-cloak's effect is left once the attackers filter out what lies below 60 Hz.
extends: any-to-any-mini
data: {eval: {ocean: null}}
attackers:
  highpass-ecapa:
    use: lazy-informed
    encoder: ecapa
    purify: &highpass [{use: bandpass, low: 60, high: 7900}]
  highpass-ge2e: {use: lazy-informed, encoder: ge2e, purify: *highpass}
tables: {out-of-domain: null}
