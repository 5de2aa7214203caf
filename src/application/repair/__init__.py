"""Repair: plan it, have it approved, act, and watch what comes of it."""
