"""Tables, figures and the PDF. Reads files and knows no backend."""
