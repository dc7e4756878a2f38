"""What the report says, one module a section, as blocks that any format can render."""
