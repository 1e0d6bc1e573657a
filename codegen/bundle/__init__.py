"""The export directory: its manifest, the files beside the firmware, and how it is replaced."""
