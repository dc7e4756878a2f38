"""What trtexec printed or exported somewhere else, as a row and a table of layers."""
