"""The browser app: the stain editor, the sample browsers and the reader study."""
