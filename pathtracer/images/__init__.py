"""Pictures as arrays: decoding, colour and layout. A `Texture` that is made from a file needs these."""
