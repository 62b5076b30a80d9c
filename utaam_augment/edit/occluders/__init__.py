"""Hands, hair, glasses, masks and objects that cover a part of a face."""
