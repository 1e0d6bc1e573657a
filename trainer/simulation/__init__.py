"""The CT simulator: primary currents, core models and the relay's measurement chain."""
