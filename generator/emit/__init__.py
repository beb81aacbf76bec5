"""From scheduled passes to the text of a generated package."""
