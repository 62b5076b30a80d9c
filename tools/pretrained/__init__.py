"""The recipe of the pretrained model. Run it with ``python -m tools.pretrained``."""
