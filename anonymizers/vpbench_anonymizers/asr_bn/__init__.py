"""ASR-BN: speech made again from a recogniser's quantized bottleneck."""
