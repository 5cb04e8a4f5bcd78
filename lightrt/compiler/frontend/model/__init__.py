"""What the front end computes with: compile-time values, the geometry of views, and facts about syntax."""
