"""Pretrained models and signal front ends that several plugins share."""
