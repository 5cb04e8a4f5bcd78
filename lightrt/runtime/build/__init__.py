"""From IR to code that the launcher can call, through the disk cache. Start reading at building.py."""
