"""Kernel plans, rendering, toolchains, host and emulator runs, cycle models."""
