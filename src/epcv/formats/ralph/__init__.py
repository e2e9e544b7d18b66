"""RALPH Runner's PLAN.md and STATUS.md."""
