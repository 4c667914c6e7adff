"""Describes rendered frames to training code, in the formats of COCO and of NeRF."""
