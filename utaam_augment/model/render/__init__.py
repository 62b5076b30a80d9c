"""Drawing a virtual face and its scene."""
