"""The interfaces that plug-ins implement, and the records that stages exchange. Light imports."""
